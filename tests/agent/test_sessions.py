"""Saving and resuming."""

import itertools
import json
import random
import shutil
import stat
from pathlib import Path

import pytest
from support.cli import eventually
from support.server import APIS, Gate, Reply, Server, call

FIXTURE = Path(__file__).parents[1] / "fixtures/session-v1.jsonl"


def saved(toolrun):
    return sorted(toolrun.home.rglob("sessions/*.jsonl"))


def test_a_session_is_private_and_only_ever_appended_to(toolrun, server, notes):
    server.script(call("note", text="a"), "One", "Two")
    session = toolrun("once", "--json", "first", env={"TOOLRUN_API_KEY": "k-123"}, code=0).json["session"]
    [file] = saved(toolrun)
    before = file.read_bytes()

    run = toolrun("once", "-c", "second", code=0)

    assert session in run.stderr
    assert (server.last.user_texts, server.last.results) == (["first", "second"], ["noted a"])
    assert file.read_bytes().startswith(before)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert b"k-123" not in before


@pytest.mark.parametrize("configured", [False, True])
def test_saving_can_be_switched_off(toolrun, server, configured):
    server.script("Done")
    toolrun.config(save=not configured)

    assert (
        toolrun("once", "--json", "go", *([] if configured else ["--no-save"]), code=0).json["session"]
        is None
    )
    assert saved(toolrun) == []


def test_resuming_restores_the_settings_and_only_a_flag_overrides_them(toolrun, server, dead_url):
    toolrun.tool("order", 'printf %s "$ARG_ID"', {"id": "integer"}, confirm=True)
    toolrun.tool("other", "true")
    server.script("One", call("order"), "Two", "Three", call("order"))
    flags = [
        "-m",
        "first",
        "--api",
        "messages",
        "-s",
        "Be brief.",
        "--only",
        "order",
        "--bind",
        "id=42",
        "-y",
    ]
    session = toolrun("once", "--json", "go", *flags, code=0).json["session"]
    (toolrun.cwd / "away").mkdir()
    changed = {"TOOLRUN_BASE_URL": dead_url, "TOOLRUN_MODEL": "changed", "TOOLRUN_API": "chat"}

    toolrun("once", "--resume", session[:6], "on", "-y", env=changed, cwd="away", code=0)
    sent = server.last
    assert (sent.api, sent.json["model"], sent.system) == ("messages", "first", "Be brief.")
    assert (sent.tool_names, sent.results) == (["order"], ["42"])

    toolrun("once", "-c", "on", "-m", "second", code=0)
    toolrun("once", "-c", "approvals are not restored", code=5)
    assert server.last.json["model"] == "second"


def test_continuing_takes_this_commands_latest_session_in_this_folder(toolrun, server):
    server.script(then="Done")
    (toolrun.cwd / "away").mkdir()
    assert "no session" in toolrun("once", "-c", "go", code=2).stderr
    for prompt, folder in [("older", ""), ("latest", ""), ("elsewhere", "away")]:
        toolrun("once", prompt, cwd=folder, code=0)
    toolrun("chat", stdin="in a chat\n", code=0)

    toolrun("once", "-c", "on", code=0)

    assert server.last.user_texts == ["latest", "on"]
    assert "no session" in toolrun("once", "--resume", "../nothing", "go", code=2).stderr


def test_a_session_that_is_in_use_cannot_be_resumed(toolrun, server):
    gate = Gate()
    server.script(Reply(["Do", gate, "ne"]))
    process = toolrun.start("once", "go")
    gate.await_arrival()

    assert "in use" in toolrun("once", "-c", "too", code=2).stderr

    gate.set()
    assert process.finish().stdout == "Done\n"


def test_a_torn_last_line_is_dropped_and_other_damage_is_named(toolrun, server):
    server.script(then="Done")
    toolrun("once", "first", code=0)
    [file] = saved(toolrun)
    with file.open("ab") as tail:
        tail.write(b'{"type":"message","role":"user","text":"to')

    toolrun("once", "-c", "second", code=0)
    toolrun("once", "-c", "third", code=0)
    assert server.last.user_texts == ["first", "second", "third"]

    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join([*lines[:2], "nonsense\n", *lines[2:]]))
    assert f"{file}:3" in toolrun("once", "-c", "fourth", code=2).stderr
    file.write_text("".join(lines).replace('"version":2', '"version":99'))
    assert "upgrade toolrun" in toolrun("once", "-c", "fourth", code=2).stderr


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(APIS, 2)))
def test_a_conversation_continues_on_another_api(toolrun, server, notes, first, second):
    calling = Reply("Noting.", [call("note", text="a"), call("ping")], reasoning="Private thoughts.")
    server.script(calling, Reply("One", reasoning="More."), calling, "Two", "Three")
    toolrun("once", "first", "--api", first, code=0)

    toolrun("once", "-c", "second", "--api", second, code=0)
    moved = server.requests[2]
    toolrun("once", "-c", "third", "--api", first, code=0)

    assert (moved.api, moved.results, moved.assistant_texts) == (
        second,
        ["noted a", "pong"],
        ["Noting.", "One"],
    )
    assert b"Private thoughts." not in moved.body
    assert server.last.body.count(b"Private thoughts.") == 1


def test_reasoning_goes_back_only_to_the_server_that_it_came_from(toolrun, server, api, notes):
    server.script(Reply(calls=[call("ping")], reasoning="Private thoughts."), "One")
    toolrun("once", "first", code=0)

    with Server() as other:
        other.script("Two")
        toolrun("once", "-c", "second", "--base-url", other.url, code=0)

    assert b"Private thoughts." in server.last.body
    assert b"Private thoughts." not in other.last.body


def test_a_version_1_session_opens_whole(toolrun, server, api):
    server.script("One", "Two")
    toolrun("once", "to make the folder", code=0)
    shutil.copy(FIXTURE, saved(toolrun)[0].with_name("fixture.jsonl"))

    toolrun(
        "once", "--resume", "fixture", "next", "--base-url", server.url, "--api", api, "--no-tools", code=0
    )

    sent = server.last
    assert sent.system == "Be brief."
    assert sent.user_texts[0].startswith(
        "A summary of our conversation so far:\n\nEarlier things.\n\nLook at this."
    )
    assert sent.user_texts[-1] == "next"
    assert [json.loads(each.arguments) for each in sent.calls] == [{"text": "é"}, {"text": "b"}, {}]
    assert sent.results[:2] == ["noted é", "noted b"]
    assert "Outcome unknown" in sent.results[2]
    assert len(sent.media) == 1
    assert b"Undone" not in sent.body
    assert "noted é" in toolrun("sessions", "show", "fixture", code=0).stdout


@pytest.mark.parametrize("seed", range(10))
def test_a_killed_run_resumes_with_every_finished_result_and_repeats_no_effect(toolrun, server, seed):
    """Ten seeds of ten kills each. A kill comes on a chosen event, so it lands in all that follows one."""
    toolrun.tool("effect", 'echo "$ARG_N" >> effects; printf "did %s" "$ARG_N"', {"n": "integer"})
    numbers, chance = itertools.count(), random.Random(seed)
    reported = set()
    for kill in range(10):
        server.script(then=lambda request: [call("effect", n=next(numbers)) for _ in range(3)])
        process = toolrun.start("once", "--events", "--max-turns", "9999", "go", *(["-c"] if kill else []))
        for _ in range(chance.randint(1, 5)):
            process.await_event(chance.choice(["call_delta", "call_ready", "call_result", "turn_finished"]))
        process.kill()
        lines = process.finish().stdout.split("\n")[:-1]
        reported |= {event["result"] for event in map(json.loads, lines) if event["type"] == "call_result"}
        eventually(lambda: not toolrun.processes())
    server.script(then="Done")

    toolrun("once", "-c", "finish", code=0)

    effects = toolrun.read("effects").split()
    results = {
        str(json.loads(made.arguments)["n"]): text
        for made, text in zip(server.last.calls, server.last.results, strict=True)
    }
    assert len(effects) == len(set(effects))
    assert reported <= set(results.values())
    assert all(results[n] == f"did {n}" or "Outcome unknown" in results[n] for n in effects)


def test_a_url_whose_secret_was_not_saved_is_never_replaced_by_another(toolrun, server):
    with Server() as other:
        other.script(then="Done")
        url = f"{other.url}?api-key=hidden"
        toolrun("once", "go", "--base-url", url, code=0)

        assert "--base-url" in toolrun("once", "-c", "on", code=2).stderr
        toolrun("once", "-c", "on", env={"TOOLRUN_BASE_URL": url}, code=0)

    assert (server.requests, other.last.user_texts) == ([], ["go", "on"])
    assert "hidden" not in saved(toolrun)[0].read_text()


def test_bound_values_outlast_other_flags(toolrun, server):
    toolrun.tool("order", 'printf "%s %s" "$ARG_ID" "$ARG_USER"', {"id": "integer", "user": "string"})
    server.script("One", "Two", call("order", id=7), "Three")
    toolrun("once", "go", "--bind", "id=42", "--bind", "user=bo", "--only", "order", code=0)

    toolrun("once", "-c", "on", "--no-tools", code=0)
    toolrun("once", "-c", "on", "-t", "tools.d", "--bind", "user=al", code=0)

    assert server.last.results == ["42 al"]


def test_another_configuration_file_brings_its_own_endpoint(toolrun, server):
    server.script("One", "Two")
    toolrun("once", "go", "-m", "first", code=0)
    toolrun.write("plain.yaml", {"max_turns": 3})
    toolrun("once", "-c", "on", "--config", "plain.yaml", code=0)
    assert server.last.json["model"] == "first"

    with Server() as other:
        other.script("Three")
        toolrun.write("other.yaml", {"base_url": other.url, "model": "second"})
        toolrun(
            "once",
            "-c",
            "on",
            "--config",
            "other.yaml",
            env={"TOOLRUN_BASE_URL": None, "TOOLRUN_MODEL": None},
            code=0,
        )

    assert other.last.json["model"] == "second"


def test_a_session_that_began_without_tools_gets_later_ones(toolrun, server):
    server.script(then="Done")
    toolrun("once", "go", code=0)
    toolrun.tool("late", "true")

    toolrun("once", "-c", "on", code=0)

    assert server.last.tool_names == ["late"]


def test_a_held_call_runs_only_in_its_folder_and_on_the_record(toolrun, server):
    toolrun.tool("risky", "touch ran", confirm=True)
    server.script(call("risky"), "Done")
    session = toolrun("once", "--json", "go", code=5).json["session"]
    (toolrun.cwd / "away").mkdir()

    assert "meant to run in" in toolrun("once", "--resume", session, "-y", cwd="away", code=2).stderr
    assert "--no-save" in toolrun("once", "-c", "-y", "--no-save", code=2).stderr
    assert "is not run: risky" in toolrun("once", "-c", "-y", stdin="piped again", code=0).stderr
    assert not list(toolrun.cwd.rglob("ran"))


@pytest.mark.parametrize("filler", [b"\0" * 4096 + b"\n", b"\0" * 100])
def test_nul_bytes_between_two_records_are_no_damage(toolrun, server, filler):
    server.script("One", "Two")
    toolrun("once", "first", code=0)
    (file,) = (toolrun.data / "toolrun/sessions").iterdir()
    file.write_bytes(b"".join(filler + line for line in file.read_bytes().splitlines(True)).lstrip(filler))

    assert toolrun("once", "-c", "second", code=0).stdout == "Two\n"
    assert (server.last.user_texts, server.last.assistant_texts) == (["first", "second"], ["One"])
