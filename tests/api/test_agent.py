"""The Python API."""

import dataclasses
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.cli import eventually
from support.server import Gate, Reply, Tokens, call, error

import toolrun as package
from toolrun.api.keywords import Keywords
from toolrun.runtime.options import Options

MCP_SERVER = Path(__file__).parents[1] / "support/mcp_server.py"


@pytest.fixture
def greet(toolrun):
    toolrun.tool("greet", 'echo "hello $ARG_NAME"', {"name": "string"}, read_only=True)


def test_the_public_names():
    assert sorted(package.__all__) == [
        *("Agent", "CallDelta", "CallOutput", "CallReady", "CallResult", "CallStarted", "ContextShrunk"),
        *("Error", "Event", "Finished", "ReasoningDelta", "Retry", "TextDelta", "TurnFinished", "Usage"),
    ]
    assert all(isinstance(getattr(package, name), type) for name in package.__all__)
    assert [name for name in vars(package.Agent) if name[0] != "_"] == ["close", "run", "stream", "cancel"]


def test_every_option_is_a_keyword():
    options = {field.name for field in dataclasses.fields(Options)}

    assert set(Keywords.__annotations__) == options - {"discover_tools"}


def test_a_run_gives_the_answer_the_calls_and_the_usage(open_agent, server, greet):
    server.script(call("greet", name="Ada"), Reply("Done", usage=Tokens(30, 7)))

    result = open_agent().run("go")

    assert result.answer == "Done"
    assert [(each.name, each.arguments, each.result.strip()) for each in result.calls] == [
        ("greet", {"name": "Ada"}, "hello Ada")
    ]
    assert (result.usage.input_tokens, result.usage.output_tokens) == (40, 12)


def test_a_stream_has_the_events_of_the_command_and_goes_on_with_the_conversation(
    open_agent, toolrun, server, greet
):
    steps = [Reply(reasoning="Hm.", calls=[call("greet", name="Ada")]), "Done"]
    server.script(*steps, "First", *steps)
    printed = [event["type"].replace("_", "") for event in toolrun("once", "--events", "go").events]
    agent = open_agent()
    agent.run("one")

    events = list(agent.stream("two"))

    assert [type(event).__name__.lower() for event in events] == printed
    assert events[-1].answer == "Done"
    assert "First" in server.last.body.decode()


def test_events_of_different_kinds_differ_and_cannot_change():
    event = package.TextDelta(1, "x")

    assert event == package.TextDelta(1, "x") != package.ReasoningDelta(1, "x")
    with pytest.raises(dataclasses.FrozenInstanceError):
        event.text = "y"


def test_only_named_tools_load_and_nothing_is_saved_unasked(open_agent, toolrun, server, greet):
    server.script(then="Done")

    assert open_agent(tools=None).run("go").session is None
    assert server.last.tool_names == []
    assert toolrun("sessions", "list", "--json").json["sessions"] == []

    with open_agent(save=True) as agent:
        session = agent.run("keep this").session
    assert "keep this" in toolrun("sessions", "show", session, code=0).stdout


def test_the_configuration_applies(open_agent, toolrun, server):
    toolrun.write(toolrun.home / "config/toolrun/config.yaml", {"system": "Be brief."})
    server.script("Done")

    open_agent().run("go")

    assert "Be brief." in server.last.body.decode()


def test_a_run_with_no_answer_raises_with_what_there_is_and_can_go_on(open_agent, server, greet):
    server.script(call("greet", name="Ada"), error(400, "no such luck"), "Done")
    agent = open_agent()

    with pytest.raises(package.Error, match="no such luck") as raised:
        agent.run("go")

    assert (raised.value.exit_code, [each.status for each in raised.value.result.calls]) == (3, ["ok"])
    assert agent.run().answer == "Done"


def test_a_hint_names_the_keyword(open_agent, server, greet):
    server.script(call("greet", name="Ada"))

    with pytest.raises(package.Error, match="hint: raise max_turns") as raised:
        open_agent(max_turns=1).run("go")

    assert raised.value.exit_code == 4


@pytest.mark.parametrize(
    ("keywords", "kind", "words"),
    [
        ({"max_turn": 3}, TypeError, 'did you mean "max_turns"'),
        ({"max_turns": 0}, package.Error, "max_turns must be a whole number above 0"),
        ({"api": "soap"}, package.Error, "api must be one of"),
        ({"tool_calls": "txet"}, package.Error, "tool_calls must be one of native, text"),
        ({"temperature": True}, package.Error, "temperature must be a number"),
        ({"tools": [""]}, package.Error, "tools was given an empty value"),
        ({"only": []}, package.Error, "only is empty"),
        ({"tools": "missing"}, package.Error, "missing"),
    ],
)
def test_a_bad_keyword_is_refused_at_once(open_agent, keywords, kind, words):
    with pytest.raises(kind, match=words):
        open_agent(**keywords)


@pytest.mark.parametrize(
    ("approve", "status"),
    [
        (["post"], "ok"),
        (lambda name, arguments: arguments["text"] == "hi", "ok"),
        (lambda *_: "no", "denied"),
    ],
)
def test_approval_is_a_list_or_a_function(open_agent, toolrun, server, approve, status):
    toolrun.tool("post", "touch posted", {"text": "string"}, confirm=True)
    server.script(call("post", text="hi"), "Done")

    assert open_agent(approve=approve).run("go").calls[0].status == status
    assert (toolrun.read("posted") is not None) == (status == "ok")


def test_with_no_approval_the_call_is_held(open_agent, toolrun, server):
    toolrun.tool("post", "touch posted", confirm=True)
    server.script(call("post"))

    with pytest.raises(package.Error) as raised:
        open_agent().run("go")

    assert (raised.value.exit_code, toolrun.read("posted")) == (5, None)


def test_eight_threads_run_at_once_and_a_ninth_cancels_one(open_agent, server, greet):
    gates = [Gate() for _ in range(8)]

    def reply(request):
        number = request.body.decode().partition("prompt-")[2][0]
        if not request.results:
            return call("greet", name=number)
        return Reply([request.results[0].strip(), gates[int(number)], "!"])

    server.script(then=reply)
    agents = [open_agent() for _ in gates]
    with ThreadPoolExecutor(9) as pool:
        runs = [pool.submit(agent.run, f"prompt-{number}") for number, agent in enumerate(agents)]
        for gate in gates:
            gate.await_arrival()
        pool.submit(agents[3].cancel)
        assert runs.pop(3).exception(60).exit_code == 130  # while its reply is still held back
        for gate in gates:
            gate.set()

        assert [run.result().answer for run in runs] == [f"hello {n}!" for n in range(8) if n != 3]
    assert agents[3].run().answer == "hello 3!"


@pytest.mark.parametrize("how", ["cancel", "timeout", "leave"])
def test_a_running_tool_is_stopped(open_agent, toolrun, server, how):
    toolrun.tool("wait", "echo started; sleep 600")
    server.script(call("wait"), "Done")
    agent = open_agent(timeout=2 if how == "timeout" else None)
    events = agent.stream("go")
    next(event for event in events if isinstance(event, package.CallOutput))

    if how == "leave":
        events.close()
    else:
        if how == "cancel":
            threading.Thread(target=agent.cancel).start()
        with pytest.raises(package.Error) as raised:
            list(events)
        assert raised.value.exit_code == {"cancel": 130, "timeout": 4}[how]

    eventually(lambda: "sleep" not in str(toolrun.leftovers()))
    assert agent.run().answer == "Done"
    assert "interrupted" in server.last.results[0]


MANY_AGENTS = """
import json, signal, sys, threading
import psutil, toolrun

def state():
    me = psutil.Process()
    handlers = [str(signal.getsignal(number)) for number in sorted(signal.valid_signals())]
    return [threading.active_count(), me.num_fds(), len(me.children(recursive=True)), handlers]

before = state()
for number in range(1000):
    with toolrun.Agent(tools="rare" if number % 200 == 0 else "tools.d") as agent:
        if number % 20 == 0:
            assert {call.status for call in agent.run("go").calls} == {"ok"}
after = state()
with open("states.json", "w") as file:
    json.dump([before, after], file)
"""


def test_a_thousand_agents_print_nothing_and_leave_nothing_behind(toolrun, server):
    toolrun.write("rare/greet.yaml", {"handler": {"python": "def run():\n    return 1\n"}})
    toolrun.write(
        "rare/server.yaml",
        {"type": "namespace", "handler": {"mcp": [sys.executable, str(MCP_SERVER), "listed.json"]}},
    )
    toolrun.write("listed.json", '[{"name": "echo", "inputSchema": {"type": "object"}}]')
    toolrun.tool("greet", "echo hello")
    server.script(then=lambda request: "Done" if request.results else call("greet"))

    assert toolrun("-c", MANY_AGENTS, command=[sys.executable], timeout=300) == (0, "", "")

    before, after = json.loads(toolrun.read("states.json"))
    assert after == before


@pytest.mark.parametrize(
    "keywords",
    [{"approve": True}, {"yes": "false"}, {"bind": ["a=1"]}, {"temperature": "hot"}, {"system": ["a"]}],
)
def test_a_keyword_of_the_wrong_type_is_named(open_agent, keywords):
    with pytest.raises(package.Error, match=f"{next(iter(keywords))} must be"):
        open_agent(**keywords)
