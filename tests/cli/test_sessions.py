"""`toolrun sessions`."""

import os
import time

import pytest
from markdown_it import MarkdownIt
from support.agents import add_agent
from support.server import Reply, Silent, call


@pytest.fixture
def save(toolrun, server):
    """Make sessions that were last used so many days ago, and give their ids."""

    def save(*ages):
        server.script(then="ok")
        toolrun("chat", stdin="".join(f"prompt {age}\n/clear\n" for age in ages), code=0)
        by_title = {each["title"]: each for each in listed(toolrun)}
        for age in ages:
            os.utime(by_title[f"prompt {age}"]["path"], (0, time.time() - age * 86400))
        return [by_title[f"prompt {age}"]["id"] for age in ages]

    return save


def listed(toolrun, *options):
    return toolrun("sessions", "list", "--json", *options, code=0).json["sessions"]


def test_the_list_is_newest_first_and_says_when_there_are_more(toolrun, save):
    assert listed(toolrun) == []
    ids = save(*range(22))

    run = toolrun("sessions", "list", code=0)

    assert [line.split()[0] for line in run.stdout.splitlines()] == ["ID", *ids[:20], "20"]
    assert run.stdout.splitlines()[1].endswith("prompt 0")
    assert "--all" in run.stderr
    assert [each["id"] for each in listed(toolrun, "-n", "2")] == ids[:2]
    assert toolrun("sessions", "list", "--here", cwd="..", code=0).stdout == ""


def test_show_prints_every_call_in_full_and_no_result_breaks_out_of_its_fence(toolrun, server):
    toolrun.tool("echo", 'printf %s "$ARG_TEXT"', {"text": "string"})
    text = "```\n# not a heading\n````\n<b>"
    server.script(Reply("Looking.", [call("echo", text=text)], reasoning="Hm."), "The answer")
    session = toolrun("once", "--json", "The question", code=0).json["session"]

    markdown = toolrun("sessions", "show", session[:5], "--markdown", code=0).stdout
    messages = toolrun("sessions", "show", session, "--json", code=0).json["messages"]

    assert [token.content for token in MarkdownIt().parse(markdown) if token.type == "fence"][
        1
    ] == text + "\n"
    assert "## User\n\nThe question" in markdown
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "assistant"]
    assert messages[1]["calls"][0]["arguments"] == {"text": text}
    assert "Assistant:\n  The answer" in toolrun("sessions", "show", code=0).stdout
    assert "no session" in toolrun("sessions", "show", "zzz", code=2).stderr


def test_prune_deletes_only_old_sessions_and_only_when_told_yes(toolrun, save):
    new, week, month, year = save(0, 8, 31, 400)

    def prune(*options):
        return toolrun("sessions", "prune", "--json", *options, code=0).json

    assert "--yes" in toolrun("sessions", "prune", code=2).stderr
    assert "not an age" in toolrun("sessions", "prune", "-y", "--older-than", "", code=2).stderr
    assert "nothing to delete" in toolrun("sessions", "prune", "--dry-run", "--keep", "9", code=0).stdout
    assert prune("--dry-run", "-y") == {"selected": [month, year], "deleted": []}
    assert prune("-y", "--older-than", "1w", "--keep", "3")["deleted"] == [year]
    assert prune("-y", week[:6])["deleted"] == [week]
    terminal = toolrun.terminal("sessions", "prune")
    terminal.wait_for("Delete 1 session?")
    terminal.send("y\r")

    assert terminal.finish().code == 0
    assert [each["id"] for each in listed(toolrun)] == [new]


def test_prune_keeps_a_session_that_a_running_toolrun_holds(toolrun, server, save):
    held, idle = save(50, 60)
    server.script(Silent())
    toolrun.start("once", "--resume", held, "more")
    server.await_requests(3)

    run = toolrun("sessions", "prune", "--all", "-y", "--json", code=0)

    assert run.json["deleted"] == [idle]
    assert f"kept {held}" in run.stderr


def follow_the_advice(toolrun, code):
    command = toolrun("sessions", "show", code=0).stderr.splitlines()[-1]
    return toolrun(command, command=["sh", "-c"], cwd=toolrun.home, code=code)


def test_show_gives_the_command_for_each_held_call_in_turn(toolrun, server):
    for name in ("label", "close"):
        toolrun.tool(name, f"echo {name} >> done", confirm=True)
    file = add_agent(toolrun, "triage", prompt="Go.", tools=["label", "close"], approve=["label"])
    folder = toolrun.write("it's here/done", "").parent
    server.script([call("close"), call("label"), call("close")], call("label"), "Done")
    toolrun("once", "--agent", file, cwd=folder, code=5)

    follow_the_advice(toolrun, code=5)
    assert toolrun.read(folder / "done").split() == ["close", "label"]
    assert follow_the_advice(toolrun, code=0).stdout == "Done\n"

    assert toolrun.read(folder / "done").split() == ["close", "label", "close", "label"]
    assert server.last.user_texts == ["Go."]
    assert toolrun("sessions", "show", code=0).stderr == ""


def test_show_says_that_a_run_was_killed_and_how_to_go_on(toolrun, server):
    server.script(Silent(), "Done")
    process = toolrun.start("once", "go")
    server.await_requests(1)
    assert toolrun("sessions", "show", code=0).stderr == ""
    process.kill()
    process.finish()

    assert "was killed" in toolrun("sessions", "show", code=0).stderr
    assert follow_the_advice(toolrun, code=0).stdout == "Done\n"
