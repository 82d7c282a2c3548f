"""`--record`, `--replay` and `demo`."""

import stat
from pathlib import Path

import pytest
from support.server import Cut, Gate, Reply, Tokens, call, error

FIXTURE = Path(__file__).parents[1] / "fixtures/recording-v1.jsonl"


@pytest.fixture
def offline(dead_url):
    return {"TOOLRUN_BASE_URL": dead_url, "TOOLRUN_MODEL": None, "TOOLRUN_API": None, "TOOLRUN_CONFIG": None}


@pytest.mark.parametrize("flags", [[], ["--no-stream"]])
def test_a_replay_needs_no_endpoint_and_really_runs_the_tools(toolrun, server, api, notes, offline, flags):
    key = "sk-0123456789abcdef"
    toolrun.config(system="Be brief.", extra_body={"seed": 7})
    limited = error(429, f"Slow down, {key}.", {"Retry-After": "0"})
    server.script(limited, Reply("Hm.", [call("note", text="漢")], reasoning="Thoughts."), "Done ✓")
    recorded = toolrun("once", "go", "--record", "run.jsonl", *flags, env={"TOOLRUN_API_KEY": key}, code=0)

    replayed = toolrun("once", "go", "--replay", "run.jsonl", env=offline, code=0)

    assert replayed.stdout == recorded.stdout == "Done ✓\n"
    assert "differs" not in replayed.stderr
    assert notes() == ["漢", "漢"]
    assert key not in toolrun.read("run.jsonl")
    assert stat.S_IMODE((toolrun.cwd / "run.jsonl").stat().st_mode) == 0o600


def test_a_replay_says_once_where_a_request_differs(toolrun, server):
    toolrun.tool("read", "cat value")
    toolrun.write("value", "old")
    server.script(call("read"), call("read"), "Done")
    toolrun("once", "go", "--record", "run.jsonl", code=0)
    toolrun.write("value", "new")

    warnings = toolrun("once", "go", "--replay", "run.jsonl", "-q", code=0).stderr.splitlines()

    assert warnings == [
        f"warning: request {number} differs from the recorded one at "
        f'the output of call call_{number - 1}_0: it was "old", and is now "new"'
        for number in (2, 3)
    ]
    strict = toolrun("once", "go", "--replay", "run.jsonl", "--strict-replay", code=3)
    assert "error: request 2 differs" in strict.stderr


def test_a_run_that_gets_no_reply_keeps_the_earlier_recording(toolrun, server):
    server.script("Done", error(401, "Bad key."))
    toolrun("once", "go", "--record", "run.jsonl", code=0)

    toolrun("once", "go", "--record", "run.jsonl", code=3)

    assert toolrun("once", "go", "--replay", "run.jsonl", code=0).stdout == "Done\n"


@pytest.mark.parametrize("reply", [Reply([Gate(), "late"]), Cut("A reply that breaks off", "A re")])
def test_a_run_that_gets_half_a_reply_keeps_the_earlier_recording(toolrun, server, reply):
    toolrun.config(retries=0)
    server.script("Done", reply)
    toolrun("once", "go", "--record", "run.jsonl", code=0)
    good = toolrun.read("run.jsonl")

    toolrun("once", "go", "--record", "run.jsonl", "--idle-timeout", "0.3", code=3)

    assert toolrun.read("run.jsonl") == good


def test_a_replay_with_another_prompt_gives_no_answer(toolrun, server, api):
    toolrun.write("notes.txt", "old")
    server.script("Paris")
    toolrun("once", "capital of France", "-a", "notes.txt", "--record", "run.jsonl", code=0)

    run = toolrun("once", "capital of Peru", "-a", "notes.txt", "--replay", "run.jsonl", code=3)

    assert (run.stdout, "France" in run.stderr, "Peru" in run.stderr) == ("", True, True)
    toolrun.write("notes.txt", "new")
    toolrun("once", "capital of France", "-a", "notes.txt", "--replay", "run.jsonl", code=3)


def test_a_later_prompt_of_a_chat_is_not_answered_without_the_earlier_ones(toolrun, server):
    server.script("Paris", "Two million")
    toolrun("chat", "--record", "run.jsonl", stdin="France?\nHow many?\n", code=0)

    assert toolrun("once", "How many?", "--replay", "run.jsonl", code=3).stdout == ""


def test_a_replay_refuses_again_what_was_refused(toolrun, server):
    toolrun.tool("risky", "touch ran", confirm=True)
    server.script(call("risky"), "Done")
    terminal = toolrun.terminal("once", "go", "--record", "run.jsonl")
    terminal.wait_for("Run it?")
    terminal.send("n not today\r")
    assert terminal.finish().code == 0

    for flags in ([], ["--yes"]):
        run = toolrun("once", "go", "--replay", "run.jsonl", "--strict-replay", "--json", *flags, code=0)

        assert (run.json["calls"][0]["status"], toolrun.read("ran")) == ("denied", None)
        assert "not today" in run.json["calls"][0]["result"]


def test_a_recording_holds_none_of_toolruns_own_fields_or_wording(toolrun, server, api):
    toolrun.tool("fail", "echo oops; exit 1")
    toolrun.write("schema.json", '{"type": "integer"}')
    server.script(call("fail"), "one", "1")

    toolrun("once", "go", "--output-schema", "schema.json", "--record", "run.jsonl", code=0)

    text = toolrun.read("run.jsonl")
    assert "oops" in text
    assert [
        words for words in ("exited", "must be JSON", "does not match", "stream_options") if words in text
    ] == []


def test_a_recording_grows_linearly(toolrun, server):
    toolrun.tool("read", python="def run():\n    return 'x' * 1000")
    sizes = []
    for turns in (20, 80):
        server.script(*[call("read")] * turns, "Done")
        toolrun("once", "go " * 1000, "--max-turns", "99", "--record", "run.jsonl", code=0)
        sizes.append(len(toolrun.read("run.jsonl")))

    assert sizes[1] < 4 * sizes[0]
    toolrun("once", "go " * 1000, "--max-turns", "99", "--replay", "run.jsonl", "--strict-replay", code=0)


def test_a_result_that_has_grown_is_not_taken_for_a_cut_prompt(toolrun, server):
    toolrun.tool("read", "cat value")
    toolrun.write("value", "short")
    server.script(call("read"), Reply("Done", usage=Tokens(input=600)))
    toolrun("once", "go", "--record", "run.jsonl", code=0)
    toolrun.write("value", "long " * 9000)

    assert "was cut" not in toolrun("once", "go", "--replay", "run.jsonl", code=0).stderr


def test_a_chat_replays_until_its_recording_ends(toolrun, server, offline):
    server.script("One", "Two")
    toolrun("chat", "--record", "run.jsonl", stdin="a\nb\n", code=0)

    run = toolrun("chat", "--replay", "run.jsonl", stdin="a\nb\nc\n", env=offline, code=3)

    assert run.stdout.split() == ["One", "Two"]
    assert "no reply for request 3" in run.stderr


def test_only_a_recording_is_replaced_or_replayed(toolrun, server):
    toolrun.write("notes.txt", "precious\n")

    assert "no recording" in toolrun("once", "go", "--record", "notes.txt", code=2).stderr
    assert "no recording" in toolrun("once", "go", "--replay", "notes.txt", code=2).stderr
    assert "cannot read" in toolrun("once", "go", "--replay", "missing.jsonl", code=2).stderr
    assert "cannot write" in toolrun("once", "go", "--record", "missing/run.jsonl", code=2).stderr
    assert (toolrun.read("notes.txt"), server.requests) == ("precious\n", [])


def test_a_version_1_recording_replays(toolrun, offline):
    toolrun.tool(
        "get_weather", "echo 23 degrees", {"city": "string"}, description="Get the weather in a city."
    )

    run = toolrun(
        "once", "--json", "What is the weather in Lisbon?", "--replay", FIXTURE, env=offline, code=0
    )

    assert [(each["arguments"], each["result"]) for each in run.json["calls"]] == [
        ({"city": "Lisbon"}, "23 degrees\n")
    ]
    assert "23" in run.json["answer"]


def test_the_demo_runs_real_tools_in_a_folder_of_its_own_whatever_is_configured(toolrun, server):
    toolrun.config(not_a_key=True)

    run = toolrun("demo", "--json", env={"TOOLRUN_API": "messages", "TOOLRUN_TOOLS": "nowhere"}, code=0)

    assert len(run.json["calls"]) > 1
    assert {each["status"] for each in run.json["calls"]} == {"ok"}
    assert "recording of SmolLM2" in run.stderr
    assert "warning" not in run.stderr
    assert "toolrun chat" in run.stderr
    assert (list(toolrun.cwd.iterdir()), list(Path(toolrun.env["TMPDIR"]).iterdir()), server.requests) == (
        [],
        [],
        [],
    )


def test_a_replay_reports_the_recorded_cost_and_its_session_spends_none(toolrun, server):
    toolrun.config(prices={"input": 1000, "output": 2000})
    server.script("Done")
    toolrun("once", "--record", "run.jsonl", "go", code=0)

    replayed = toolrun("once", "--replay", "run.jsonl", "--json", "go", code=0).json
    listed = toolrun("sessions", "list", "--json", code=0).json

    assert replayed["usage"]["cost"] == listed["usage"]["cost"] == pytest.approx(0.02)
    assert [each["usage"]["cost"] for each in listed["sessions"] if each["id"] == replayed["session"]] == [0]


def test_a_replay_refuses_the_prompt_that_was_too_large_to_send(toolrun, server):
    server.script("Hello")
    chat, lines = ["chat", "--context-window", "1000"], "x " * 3000 + "\n/undo\nhi"
    recorded = toolrun(*chat, "--record", "r.jsonl", stdin=lines, code=4)

    assert toolrun(*chat, "--replay", "r.jsonl", stdin=lines, code=4).stdout == recorded.stdout == "Hello\n"
