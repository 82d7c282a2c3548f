"""Faults on the user's own machine cost no answer and leave nothing running."""

import os
import resource
import sys

import pytest
from support.server import Call, Gate, Reply, call

LIMIT = 32 * 1024 * 1024


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.mark.parametrize("output", [[], ["--json"], ["--events"]])
def test_a_closed_stdout_ends_the_run_quietly(toolrun, server, notes, closed_pipe, output):
    server.script(call("ping"), "Done")

    run = toolrun("once", "-q", "-t", "tools.d", *output, "go", stdout=closed_pipe)

    assert run.stderr == ""
    assert toolrun.leftovers() == []


def test_a_reader_that_leaves_in_the_middle_stops_the_handler(toolrun, server):
    toolrun.tool("tick", "while true; do echo tick; sleep 0.02; done")
    server.script(call("tick"))
    process = toolrun.start("once", "--events", "go")
    process.await_event("call_output")

    process.stdout.close()

    assert process.wait(60) != 0
    assert b"Traceback" not in process.stderr.read()
    assert toolrun.leftovers() == []


def test_a_closed_stderr_costs_no_answer(toolrun, server, notes, closed_pipe):
    server.script(call("ping"), "Done")

    assert toolrun("once", "go", stderr=closed_pipe, code=0).stdout == "Done\n"


@pytest.mark.parametrize("descriptor", [0, 2])
def test_a_standard_stream_may_be_missing_altogether(toolrun, server, notes, descriptor):
    server.script(call("ping"), "Done")

    assert toolrun("once", "go", preexec_fn=lambda: os.close(descriptor), code=0).stdout == "Done\n"
    assert server.last.results == ["pong"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_an_answer_that_cannot_be_written_is_a_failure(toolrun, server):
    server.script("Done")

    with open("/dev/full", "wb") as full:
        run = toolrun("once", "go", stdout=full)

    assert run.code != 0
    assert "No space left" in run.stderr


def test_a_disk_that_fills_while_saving_draws_one_warning(toolrun, server):
    toolrun.tool("page", python='def run():\n    return "x" * 3000\n')
    server.script(*[call("page")] * 5, then="Done")

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    env = {"PYTHONDONTWRITEBYTECODE": "1"}
    run = toolrun("once", "-q", "-t", "tools.d", "go", preexec_fn=fill_disk, env=env, code=0)
    assert (run.stdout, run.stderr.count("warning")) == ("Done\n", 1)

    toolrun("once", "-c", "again", code=0)
    assert server.last.results[:2] == ["x" * 3000] * 2


def test_a_home_that_cannot_be_written_draws_one_warning(toolrun, server, notes):
    # A file in the folder's place, because permissions do not stop root.
    home = toolrun.write("not-a-folder", "")
    env = dict.fromkeys(["XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"]) | {"HOME": home}
    server.script(call("ping"), "Done")

    run = toolrun("once", "-q", "-t", "tools.d", "--json", "go", env=env, code=0)

    assert (run.json["answer"], run.json["session"], run.stderr.count("warning")) == ("Done", None, 1)


@pytest.mark.parametrize(
    "env", [{}, {"PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}], ids=["default", "ascii"]
)
def test_text_survives_the_c_locale(toolrun, server, notes, env):
    text = "Zürich 東京 😀"
    toolrun.tool("echo", 'printf "%s ü" "$ARG_TEXT"', {"text": "string"}, description=text)
    server.script([call("echo", text=text), call("note", text=text)], text)

    run = toolrun("once", stdin=text, env={"LANG": None, "LC_ALL": "C", **env}, code=0)

    assert run.stdout == text + "\n"
    assert server.last.results == [f"{text} ü", f"noted {text}"]
    assert (server.last.user_texts, server.last.tools["echo"]["description"]) == ([text], text)


def test_text_that_is_not_unicode_breaks_nothing(toolrun, server, api, notes):
    server.script(
        Reply("a\ud800", [Call("note", '{"text": "\\ud800"}', id="\udc00"), Call("\ud800")], "\ud800"),
        "b\ud800",
    )

    run = toolrun("once", "--events", os.fsdecode(b"caf\xe9"), stdin=b"th\xe9", code=0)

    assert run.events[-1]["answer"].startswith("b")
    assert server.last.user_texts[0].startswith("caf")


def test_two_runs_at_once_keep_their_own_sessions(toolrun, server):
    gate = Gate()
    server.script(then=lambda request: Reply([gate, f"re: {request.user_texts[-1]}"]))
    processes = [toolrun.start("once", "--json", prompt) for prompt in ("one", "two")]
    server.await_requests(2)

    assert toolrun("once", "-c", "three").code == 2
    gate.set()

    for process, prompt in zip(processes, ("one", "two"), strict=True):
        toolrun("once", "--resume", process.finish().json["session"], "more", code=0)
        assert (server.last.user_texts, server.last.assistant_texts) == ([prompt, "more"], [f"re: {prompt}"])


def test_input_past_the_limit_is_refused_before_anything_is_sent(toolrun, server):
    large = toolrun.write("large.txt", b"x" * (LIMIT + 1))

    with large.open("rb") as stdin:
        runs = [toolrun("once", "go", stdin=stdin, code=2), toolrun("once", "-a", large, "go", code=2)]

    assert ["32 MB" in run.stderr for run in runs] == [True, True]
    assert server.requests == []


def test_arguments_past_the_limit_are_refused_and_not_sent_back(toolrun, server, notes):
    server.script(Call("note", ['{"text": "', *["x" * 2**20] * 33, '"}']), "Done")

    toolrun("once", "-q", "go", code=0)

    assert notes() == []
    assert "32 MB" in server.last.results[0]
    assert len(server.last.body) < 10_000
