"""What `once` reads, prints and exits with."""

import os
import signal
import subprocess
import sys

import pytest
from support.cli import eventually
from support.server import Call, Cut, Gate, Reply, Silent, Tokens, call, error


@pytest.fixture
def greet(toolrun):
    toolrun.tool("greet", 'printf "hello %s" "$ARG_NAME"', {"name": "string"})


def test_only_the_final_answer_goes_to_stdout(toolrun, server, api, greet):
    server.script(Reply("Let me see.", [call("greet", name="Ada")], reasoning="Hm."), "Done")

    run = toolrun("once", "go", code=0)

    assert run.stdout == "Done\n"
    assert "greet" in run.stderr
    assert server.last.results == ["hello Ada"]


def test_quiet_prints_nothing_else(toolrun, server, greet):
    server.script(call("greet", name="Ada"), "Done")

    assert toolrun("once", "-q", "go") == (0, "Done\n", "")


@pytest.mark.parametrize("flags", [[], ["--no-stream"]])
def test_json_has_the_answer_the_calls_and_the_usage(toolrun, server, api, greet, flags):
    calls = [call("greet", name="Ada"), call("greet", nmae="Bo")]
    server.script(
        Reply(calls=calls, usage=Tokens(100, 7, cached=60)), Reply("Done", usage=Tokens(120, 3, cached=100))
    )

    document = toolrun("once", "--json", "go", *flags, code=0).json

    assert (document["answer"], document["exit_code"], document["error"]) == ("Done", 0, None)
    assert [(each["name"], each["arguments"], each["is_error"]) for each in document["calls"]] == [
        ("greet", {"name": "Ada"}, False),
        ("greet", {"nmae": "Bo"}, True),
    ]
    usage = document["usage"]
    assert (usage["input_tokens"], usage["cached_tokens"], usage["output_tokens"]) == (220, 160, 10)
    assert document["session"]
    assert server.last.json["stream"] is not bool(flags)


@pytest.mark.parametrize(
    ("arguments", "code"), [(["go"], 3), (["go", "--max-turns", "0"], 2), (["go", "-t", "no"], 2), ([""], 2)]
)
def test_json_and_events_report_a_failure_too(toolrun, server, arguments, code):
    server.script(then=error(400, "No."))

    document = toolrun("once", "--json", *arguments, code=code).json
    last = toolrun("once", "--events", *arguments, code=code).events[-1]

    assert (document["answer"], document["exit_code"]) == (None, code)
    assert document["error"]
    assert (last["type"], last["error"], last.keys() - document.keys()) == (
        "finished",
        document["error"],
        {"type", "turn"},
    )


def test_events_come_as_they_happen(toolrun, server, api, greet):
    gate = Gate()
    asking = Reply(reasoning="Hm.", calls=[Call("greet", ['{"name": "A', gate, 'da"}'])])
    server.script(Cut(Reply(["Lost"]), "Lost"), asking, "Done")

    process = toolrun.start("once", "--events", "go")
    assert process.await_event("call_delta")["text"] == '{"name": "A'
    gate.set()
    events = process.finish().events

    kinds = list(dict.fromkeys(event["type"] for event in events if event["turn"] == 1))
    assert [kind for kind in kinds if kind not in ("text_delta", "call_output")] == [
        "retry",
        "reasoning_delta",
        "call_started",
        "call_delta",
        "call_ready",
        "call_result",
        "turn_finished",
    ]
    assert len({(event["id"], event["name"]) for event in events if event["type"].startswith("call_")}) == 1
    assert (events[-1]["type"], events[-1]["turn"], events[-1]["answer"]) == ("finished", 2, "Done")


@pytest.mark.parametrize(
    ("arguments", "stdin", "prompt"),
    [
        (["Review:"], "a diff\n", "Review:\n\na diff\n"),
        ([], "\ufeffjust this", "just this"),
        (["Review:", "-a", "-"], b"caf\xe9", "Review:\n\ncaf\\xe9"),
        (["-"], "just this", "just this"),
        (["alone", "-n"], "ignored", "alone"),
    ],
)
def test_piped_stdin_joins_the_prompt(toolrun, server, arguments, stdin, prompt):
    server.script("Done")

    toolrun("once", *arguments, stdin=stdin, code=0)

    assert server.last.user_texts == [prompt]


def test_an_empty_pipe_draws_a_warning_or_with_a_dash_an_error(toolrun, server):
    server.script("Done")

    assert "stdin is empty" in toolrun("once", "go", stdin="", code=0).stderr
    assert "stdin is empty" in toolrun("once", "go", "-a", "-", stdin="\n", code=2).stderr
    assert "prompt is empty" in toolrun("once", " ", code=2).stderr
    assert len(server.requests) == 1


def test_a_silent_pipe_is_explained(toolrun, server):
    server.script("Done")
    process = toolrun.start("once", "go", stdin=subprocess.PIPE)

    assert b"-n" in process.stderr.readline()
    assert process.finish(b"late").stdout == "Done\n"
    assert server.last.user_texts == ["go\n\nlate"]


def test_a_terminal_gets_no_escape_sequence_but_a_pipe_gets_the_answer_exactly(toolrun, server):
    answer = "a\x1b]0;title\x07\x1b[2Jb"
    server.script(then=answer)
    reading, writing = os.openpty()

    toolrun("once", "-q", "go", stdout=writing, code=0)

    assert os.read(reading, 100).strip() == b"ab"
    assert toolrun("once", "go").stdout == answer + "\n"
    os.close(reading)
    os.close(writing)


def test_the_turn_limit_ends_the_run_without_an_answer(toolrun, server, greet):
    server.script(then=Reply("Still going.", [call("greet", name="Ada")]))

    run = toolrun("once", "go", "--max-turns", "3", code=4)

    assert (run.stdout, len(server.requests)) == ("", 3)
    assert "--max-turns" in run.stderr


@pytest.mark.parametrize("step", [Silent(), call("hang")])
def test_the_time_limit_ends_a_stream_or_a_tool(toolrun, server, step):
    toolrun.tool("hang", "sleep 600")
    server.script(step)

    assert "time limit" in toolrun("once", "go", "--timeout", "1.5", code=4).stderr
    assert toolrun.leftovers() == []


def test_only_a_tools_last_call_counts_as_a_tool_error(toolrun, server, greet):
    server.script(call("greet"), call("greet", name="Ada"), "Mended", call("greet"), "Gave up")

    assert toolrun("once", "go", "--fail-on-tool-error", code=0).stdout == "Mended\n"
    assert toolrun("once", "go", "--fail-on-tool-error", code=1).stdout == "Gave up\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_gives_every_call_a_result_and_leaves_no_process(toolrun, server, number):
    toolrun.tool("hang", "sleep 600 & touch started; wait")
    server.script([call("hang"), call("hang")])
    process = toolrun.start("once", "--json", "go")
    eventually(lambda: toolrun.read("started") is not None)

    process.send_signal(number)

    run = process.finish()
    assert run.code == run.json["exit_code"] == 128 + number
    assert [each["status"] for each in run.json["calls"]] == ["interrupted", "skipped"]
    assert toolrun.leftovers() == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--only", "gret"], 'did you mean "greet"?'),
        (["--approve", "x*"], "matches no tool"),
        (["--bind", "nme=Ada"], 'did you mean "name"?'),
        (["--bind", "name"], "NAME=VALUE"),
        (["--tool-choice", "gret"], 'did you mean "greet"?'),
        (["--tool-choice", "required", "--no-tools"], "there are no tools"),
        (["-a", "missing.txt"], "missing.txt"),
        (["--replay", ""], "--replay was given an empty value"),
        (["and", "more"], "in quotes"),
        (["--timeout", "nan"], "seconds above 0"),
        (["--output-schema", "missing.json"], "missing.json"),
    ],
)
def test_wrong_usage_sends_nothing(toolrun, server, greet, flags, cause):
    assert cause in toolrun("once", "go", *flags, code=2).stderr
    assert server.requests == []


def test_a_bad_tool_file_stops_the_run(toolrun, server, greet):
    toolrun.write("tools.d/bad.yaml", "handler:\n  shel: echo\n")

    assert "tools.d/bad.yaml:2:3: error" in toolrun("once", "go", code=2).stderr
    assert server.requests == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets another process signal one thread")
@pytest.mark.parametrize("command", [["once", "go"], ["batch", "in.txt", "-o", "out.jsonl"]])
def test_a_signal_that_lands_on_another_thread_still_ends_the_run(toolrun, server, command):
    toolrun.tool("hang", "touch started; sleep 600")
    toolrun.write("in.txt", "go\n")
    server.script(call("hang"))
    process = toolrun.start(*command)
    eventually(lambda: toolrun.read("started") is not None)

    os.kill(max(map(int, os.listdir(f"/proc/{process.pid}/task"))), signal.SIGTERM)

    assert process.finish().code == 143


def test_help_has_defaults_and_no_formulas(toolrun):
    text = " ".join(toolrun("batch", "--help", code=0).stdout.split())

    assert "Prompts at once. [default: 8]" in text
    assert ("x>=" in text, "x<=" in text) == (False, False)
    assert "OpenAPI" in toolrun("--help", code=0).stdout
