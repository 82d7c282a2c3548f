"""A history may be rewritten between any two requests."""

from support.server import call

from toolrun.core.events import TurnFinished
from toolrun.core.messages import Message
from toolrun.runtime.frontend import Frontend
from toolrun.runtime.options import Options
from toolrun.runtime.runtime import Runtime


def test_the_next_request_is_built_from_the_rewritten_history(toolrun, server, api):
    toolrun.tool("look", "echo the old result")
    server.script(call("look"), call("look"), "Done")
    options = Options(
        config="/dev/null", base_url=server.url, model="mock", api=api, tools=[str(toolrun.cwd / "tools.d")]
    )
    with Runtime(options, Frontend()) as runtime:
        runner = runtime.open_runner()

        def rewrite(event):
            if isinstance(event, TurnFinished) and event.turn == 2:
                runner.history.compact([Message("user", "a summary")])

        assert runner.run(Message("user", "go"), runtime.run, rewrite).answer == "Done"

    assert [len(request.results) for request in server.requests] == [0, 1, 0]
    assert [said.text for said in server.last.history] == ["a summary"]
