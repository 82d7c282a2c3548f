"""`--record`, `--replay` and `demo`."""

import stat
from pathlib import Path

import pytest
from support.server import Reply, call, error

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
        f'messages[{at}].content: it was "old", and is now "new"'
        for number, at in [(2, 2), (3, 4)]
    ]
    strict = toolrun("once", "go", "--replay", "run.jsonl", "--strict-replay", code=3)
    assert "error: request 2 differs" in strict.stderr


def test_a_run_that_gets_no_reply_keeps_the_earlier_recording(toolrun, server):
    server.script("Done", error(401, "Bad key."))
    toolrun("once", "go", "--record", "run.jsonl", code=0)

    toolrun("once", "go", "--record", "run.jsonl", code=3)

    assert toolrun("once", "go", "--replay", "run.jsonl", code=0).stdout == "Done\n"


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
