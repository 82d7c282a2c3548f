"""A signal or the time limit ends a command, and loses nothing that had happened."""

import fcntl
import json
import os
import signal
import struct
import termios

import pytest
from support.cli import eventually
from support.replies import PATIENCE
from support.server import Gate, Reply, call

LONG = Reply(["word " * 2000] * 100)


@pytest.fixture
def stalled():
    """A pipe that nobody reads: its writing end, and a function that says whether it has filled up."""
    reading_end, writing_end = os.pipe()
    yield (
        writing_end,
        lambda: struct.unpack("i", fcntl.ioctl(reading_end, termios.FIONREAD, bytes(4)))[0] > 50_000,
    )
    os.close(reading_end)
    os.close(writing_end)


COMMANDS = [
    ["once", "go", "--events"],
    ["once", "go", "--json"],
    ["once", "go"],
    ["chat", "go", "--events"],
    ["batch", "in.txt", "-o", "-"],
]


@pytest.mark.parametrize("arguments", COMMANDS, ids=" ".join)
@pytest.mark.parametrize(("flags", "code"), [(["--timeout", "3"], 4), ([], 143)])
def test_a_reader_that_has_stalled_holds_nothing_up(toolrun, server, stalled, arguments, flags, code):
    toolrun.write("in.txt", "a\nb\n")
    server.script(then=LONG)
    process = toolrun.start(*arguments, *flags, stdout=stalled[0], stderr=stalled[0])
    if not flags:
        eventually(stalled[1])
        process.terminate()

    assert process.wait(PATIENCE) == code


def test_the_model_gets_what_an_interrupted_tool_had_printed(toolrun, server):
    toolrun.tool("build", "echo step one is done; sleep 600")
    server.script(call("build"), "Done")
    process = toolrun.start("once", "--events", "go")
    process.await_event("call_output")

    process.send_signal(signal.SIGINT)

    assert process.finish().events_of("call_result")[0]["status"] == "interrupted"
    toolrun("once", "-c", code=0)
    assert "interrupted" in server.last.results[0]
    assert "step one is done" in server.last.results[0]


def test_a_chat_that_is_terminated_finishes_each_prompt_once(toolrun, server):
    server.script("One", Reply(["Tw", gate := Gate(), "o"]))
    process = toolrun.start("chat", "--events", stdin=os.open(toolrun.write("in", "a\nb\n"), os.O_RDONLY))
    gate.await_arrival()

    process.terminate()

    run = process.finish()
    assert (run.code, [event["exit_code"] for event in run.events_of("finished")]) == (143, [0, 143])


def test_a_chat_that_is_terminated_prints_the_answers_so_far(toolrun, server):
    server.script("One", Reply(["Tw", gate := Gate(), "o"]))
    process = toolrun.start("chat", "--json", stdin=os.open(toolrun.write("in", "a\nb\n"), os.O_RDONLY))
    gate.await_arrival()

    process.terminate()

    document = json.loads(process.finish().stdout)
    assert (document["exit_code"], [each["answer"] for each in document["prompts"]]) == (143, ["One", None])
