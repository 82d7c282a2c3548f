"""--sandbox and --no-sandbox, a machine with no sandbox, and what `list`, `doctor` and `validate` say."""

from pathlib import Path

import pytest
from support.calls import run_calls
from support.confined import with_abi
from support.server import call

from toolrun import Agent

NO_SANDBOX = with_abi(0)


@pytest.fixture
def escape(toolrun):
    """A file outside the working folder, which the tool `escape` tries to make."""
    file = toolrun.home / "escaped"
    toolrun.tool("escape", f"touch tried; touch {file}", tests=[{"args": {}}])
    return file


def test_sandbox_gives_each_handler_a_default(toolrun):
    toolrun.tool("reader", "true", read_only=True)
    toolrun.tool("writer", "true")
    toolrun.tool("own", "true", allow={"network": True, "read": "~/a"})
    member = {"name": "member", "description": "A member.", "handler": {"shell": "true"}}
    toolrun.write(
        "tools.d/n.yaml", {"type": "namespace", "handler": {"allow": {"write": "n"}}, "tools": [member]}
    )

    def writes(*flags):
        tools = toolrun("list", "--json", *flags, code=0).json["tools"]
        return {tool["name"]: tool["allow"] and tool["allow"]["write"] for tool in tools}

    assert writes() == {"reader": None, "writer": None, "own": [], "n.member": ["n"]}
    assert "confined: writes nothing; also reads ~/a; network" in toolrun("list").stdout
    toolrun.config(sandbox=True)
    assert writes() == {"reader": [], "writer": ["."], "own": [], "n.member": ["n"]}
    assert set(writes("--no-sandbox").values()) == {None}
    assert "cannot go together" in toolrun("list", "--sandbox", "--no-sandbox", code=2).stderr


@pytest.mark.parametrize("words", ["once go", "chat", "batch in.jsonl -o out.jsonl", "call escape", "test"])
def test_every_command_takes_sandbox(toolrun, server, escape, words):
    toolrun.write("in.jsonl", '{"prompt": "go"}')
    server.script(then=lambda request: "Done" if request.results else call("escape"))

    toolrun(*words.split(), "--sandbox", stdin="go\n" if words == "chat" else None)

    assert (toolrun.read("tried"), escape.exists()) == ("", False)


def test_an_agent_takes_sandbox(toolrun, server, escape, monkeypatch):
    for name, value in toolrun.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(toolrun.cwd)
    server.script(call("escape"), "Done")

    with Agent(tools=["tools.d"], sandbox=True) as agent:
        agent.run("go")

    assert (toolrun.read("tried"), escape.exists()) == ("", False)


def test_a_resumed_session_stays_confined_but_not_unconfined(toolrun, server, escape):
    run_calls(toolrun, server, "escape", flags=["--sandbox"])
    server.script(then=lambda request: call("escape") if len(server.requests) % 2 else "Done")

    toolrun("once", "-c", "again", code=0)
    assert not escape.exists()
    toolrun("once", "-c", "--no-sandbox", "again", code=0)
    escape.unlink()
    toolrun("once", "-c", "again", code=0)
    assert not escape.exists()


@pytest.mark.parametrize(
    "handler", [{"shell": "touch ran"}, {"python": "def run():\n    open('ran', 'w')\n"}]
)
def test_with_no_mechanism_a_confined_call_is_held(toolrun, handler):
    toolrun.tool("confined", allow={"write": "."}, **handler)

    refused = toolrun("call", "--yes", "confined", command=NO_SANDBOX, code=5)

    assert "cannot be confined" in refused.stderr and "--no-sandbox" in refused.stderr
    assert toolrun.read("ran") is None
    toolrun("call", "--no-sandbox", "confined", command=NO_SANDBOX, code=0)
    assert toolrun.read("ran") == ""


def test_with_no_mechanism_a_confined_server_is_exit_code_5(toolrun, server):
    toolrun.tool("desk", type="namespace", mcp=["touch", "ran"], allow={})

    run = toolrun("once", "--yes", "go", command=NO_SANDBOX, code=5)

    assert "cannot be confined" in run.stderr and "--no-sandbox" in run.stderr
    assert (server.requests, toolrun.read("ran")) == ([], None)


def test_with_no_mechanism_the_first_commands_still_work(toolrun, server):
    server.script(call("current_time"), "Noon")
    examples = Path(__file__).parents[3] / "tools.d"

    toolrun("demo", command=NO_SANDBOX, code=0)
    run = toolrun("once", "--json", "-t", examples, "What time is it?", command=NO_SANDBOX, code=0)

    assert [each["status"] for each in run.json["calls"]] == ["ok"]


def test_doctor_proves_the_sandbox_or_says_that_there_is_none(toolrun, dead_url):
    def check(**options):
        checks = toolrun("doctor", "--json", "--base-url", dead_url, **options).json["checks"]
        return next(each for each in checks if each["name"] == "sandbox")

    assert check()["outcome"] == "ok"
    assert "--no-sandbox" in check(command=NO_SANDBOX)["hint"]


def test_a_server_at_a_url_cannot_have_allow(toolrun, dead_url):
    toolrun.tool("remote", type="namespace", mcp=dead_url, allow={})

    assert "this handler starts none" in toolrun("list", code=2).stderr
