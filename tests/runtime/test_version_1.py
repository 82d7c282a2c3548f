"""What release 0.1.0 stored still opens, resumes and replays. The files are in fixtures/v1."""

import json
import shutil
from pathlib import Path

import pytest
from support.server import APIS

STORED = Path(__file__).parents[1] / "fixtures/v1"
SCHEMA = '{"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}'
RECORDINGS = [f"recording-{api}{variant}.jsonl" for api in APIS for variant in ("", "-native")]
EACH_API = [f"recording-{api}.jsonl" for api in APIS]


@pytest.fixture(autouse=True)
def tools(toolrun):
    shutil.copytree(STORED / "tools.d", toolrun.cwd / "tools.d")
    toolrun.write("schema.json", SCHEMA)


def replay(toolrun, recording, *flags, prompt="Do it all", code):
    shaping = ["-a", "tools.d/_square.png", "--output-schema", "schema.json", "--json"]
    return toolrun("once", prompt, *shaping, "--replay", STORED / recording, *flags, code=code)


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_recording_passes_a_strict_replay_and_repeats_its_refusals(toolrun, server, recording):
    run = replay(toolrun, recording, "--strict-replay", "--yes", code=0)

    assert run.json["answer"] == {"n": 1}
    assert [(each["name"], each["status"]) for each in run.json["calls"]] == [
        ("greet", "ok"),
        ("greet", "invalid"),
        ("nope", "invalid"),
        ("broken", "error"),
        ("flood", "ok"),
        ("printer", "ok"),
        ("picture", "ok"),
        ("digits", "ok"),
        ("tool_search", "ok"),
        ("crm.find", "ok"),
        ("risky", "denied"),
        ("broken", "skipped"),
    ]
    assert (toolrun.read("greeted"), toolrun.read("risky-ran"), server.requests) == ("hello Ada\n", None, [])


@pytest.mark.parametrize("recording", EACH_API)
@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("Greet someone.", "Greet anyone.", "tools.greet.description"),
        ("How often.", "How many times.", "times.description"),
        ('"hello $', '"hallo $', "the output of call"),
        ("echo why", "echo because", "the output of call"),
        ("exit 3", "exit 0", "the status of call"),
        ("seq 1000", "seq 2 1001", "the output of call"),
    ],
)
def test_a_strict_replay_notices_a_changed_tool(toolrun, recording, old, new, place):
    toolrun.write("tools.d/tools.yaml", toolrun.read("tools.d/tools.yaml").replace(old, new))

    assert place in replay(toolrun, recording, "--strict-replay", code=3).json["error"]


@pytest.mark.parametrize("recording", EACH_API)
def test_a_replay_notices_another_prompt_attachment_or_system_prompt(toolrun, recording):
    assert "prompts[0].text" in replay(toolrun, recording, prompt="Do it", code=3).json["error"]
    assert "files" in replay(toolrun, recording, "-a", "tools.d/_square.png", code=3).json["error"]
    assert "system" in replay(toolrun, recording, "--strict-replay", "-s", "Be long.", code=3).json["error"]


@pytest.mark.parametrize("api", APIS)
def test_a_chat_with_undo_and_compact_passes_a_strict_replay(toolrun, api):
    lines = "Greet Ada\nA slip\n/undo\n/compact\nTake the risk\n"
    recording = STORED / f"recording-{api}-conversation.jsonl"

    run = toolrun("chat", "--replay", recording, "--strict-replay", stdin=lines, code=5)

    assert run.stdout == "Greeted.\nForget me.\n"
    assert "differs" not in run.stderr


def test_a_session_lists_shows_and_resumes(toolrun, server, api):
    text = (STORED / f"session-{api}.jsonl").read_text()
    text = text.replace("/FOLDER", str(toolrun.cwd)).replace("PORT", str(server.port))
    file = toolrun.write(toolrun.data / "toolrun/sessions/abc.jsonl", text)
    server.script("Risk taken.")

    assert toolrun("sessions", "list", "--json", code=0).json["sessions"][0]["title"] == "Greet Ada"
    shown = toolrun("sessions", "show", "abc", "--all", code=0).stdout
    assert all(words in shown for words in ("hello Ada", "Forget me.", "Take the risk", "_square.png"))

    assert toolrun("once", "-n", "--resume", "abc", "--yes", code=0).stdout == "Risk taken.\n"
    assert (server.last.api, toolrun.read("risky-ran"), len(server.last.media)) == (api, "", 1)
    assert "We greeted Ada." in server.last.user_texts[0]
    assert file.read_text().startswith(text)
    assert "Risk taken." in toolrun("sessions", "show", "abc", code=0).stdout


def test_batch_results_resume(toolrun, server):
    stored = (STORED / "results.jsonl").read_text()
    toolrun.write("out.jsonl", stored)
    server.script("Second")

    run = toolrun("batch", STORED / "prompts.jsonl", "-o", "out.jsonl", "--json", code=0)

    assert (run.json["skipped"], run.json["succeeded"]) == (2, 1)
    first, third, second = map(json.loads, toolrun.read("out.jsonl").splitlines())
    assert [first, third] == [json.loads(line) for line in stored.splitlines()[::2]]
    assert second["answer"] == "Second"

    edited = toolrun.write("in.jsonl", (STORED / "prompts.jsonl").read_text().replace("three", "four"))
    assert "the prompt, for id 3" in toolrun("batch", edited, "-o", "out.jsonl", code=2).stderr


def test_a_session_that_holds_a_call_is_not_taken_for_a_killed_one(toolrun):
    lines = [
        {"type": "session", "version": 1, "command": "once", "cwd": str(toolrun.cwd)},
        {"type": "message", "role": "user", "text": "go"},
        {"type": "message", "role": "assistant", "calls": [{"id": "c1", "name": "risky", "arguments": "{}"}]},
        {"type": "result", "call_id": "c1", "status": "held", "text": "It needs approval."},
    ]
    toolrun.write(toolrun.data / "toolrun/sessions/old.jsonl", "".join(f"{json.dumps(x)}\n" for x in lines))

    assert toolrun("sessions", "list", "--json", code=0).json["sessions"][0]["exit_code"] == 5
    assert toolrun("sessions", "show", code=0).stderr.endswith("--resume old --approve-call c1\n")
