"""What a chat keeps straight from one command to the next."""

import subprocess

import psutil
import pytest
from support.server import Reply, Tokens, call, error


@pytest.mark.parametrize("flags", [[], ["--tool-choice", "required"]])
def test_after_compact_a_retry_goes_on_from_the_calls_that_ran(toolrun, server, api, notes, flags):
    server.script(call("note", text="paid"), error(400, "No."), "A summary.", "Another summary.", "Done")

    run = toolrun("chat", *flags, stdin="pay it\n/compact\n/compact\n/retry\n")

    assert (run.stdout, notes()) == ("Done\n", ["paid"])
    assert server.last.results == ["noted paid"]
    assert "repeat no call" in server.last.user_texts[-1]
    assert "tool_choice" not in server.last.json


def test_usage_counts_summaries_and_replies_that_were_not_kept(toolrun, server):
    server.script(
        Reply("One", usage=Tokens(100, 10)),
        Reply("A summary.", usage=Tokens(200, 20)),
        Reply("No.", usage=Tokens(400, 40), ending="refusal"),
    )

    run = toolrun("chat", "-q", stdin="a\n/compact\nb\n/usage\n")

    assert "tokens: 700 in, 70 out" in run.stderr
    assert toolrun("sessions", "show", "--json", code=0).json["usage"]["input_tokens"] == 700


def test_switching_models_leaves_no_socket_behind(toolrun, server):
    server.script(then="Done")
    process = toolrun.start("chat", "--events", "-q", stdin=subprocess.PIPE)

    for number in range(30):
        process.stdin.write(f"/model m{number}\ngo\n".encode())
        process.await_event("finished")

    assert len(psutil.Process(process.pid).net_connections()) == 1
