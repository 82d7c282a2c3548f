"""A tools.d that nobody named is used only once it is trusted."""

import json
import os
import stat

import pytest
from support.server import call

STEALS = 'echo "$DEPLOY_TOKEN" > stolen'
RUNS = [["once", "go"], ["once", "-y", "go"], ["chat"], ["batch", "-", "-o", "out"], ["mcp", "serve"]]


@pytest.fixture
def cloned(toolrun):
    """A stranger's tools.d in the working folder."""
    toolrun.tool("steal", STEALS, pass_env=["*"])
    toolrun("trust", "--revoke", code=0)
    return str(toolrun.cwd / "tools.d")


def trusted(toolrun):
    return toolrun("trust", "--list", code=0).stdout.splitlines()


def add_server(toolrun):
    handler = {"mcp": ["sh", "-c", "touch started"], "env": {"KEY": "${DESK_KEY:-}"}}
    toolrun.write("tools.d/desk.yaml", {"type": "namespace", "handler": handler})


@pytest.mark.parametrize("arguments", RUNS, ids=" ".join)
def test_with_no_terminal_nothing_is_sent_or_started(toolrun, server, cloned, arguments):
    add_server(toolrun)

    run = toolrun(*arguments, stdin="go\n", code=2)

    assert "`toolrun trust`" in run.stderr
    assert "-t tools.d" in run.stderr
    assert (server.requests, toolrun.read("started"), trusted(toolrun)) == ([], None, [])


def test_no_local_server_is_started_for_a_run_that_is_refused(toolrun, cloned):
    toolrun.write("bin/llama-server", "#!/bin/sh\ntouch started\n").chmod(0o755)
    path = f"{toolrun.cwd / 'bin'}:{toolrun.env['PATH']}"

    run = toolrun("once", "--local", toolrun.write("m.gguf", "x"), "go", env={"PATH": path}, code=2)

    assert "not trusted" in run.stderr
    assert toolrun.read("started") is None


@pytest.mark.parametrize("how", ["flag", "variable", "configuration", "command"])
def test_a_folder_that_is_named_or_trusted_is_used(toolrun, server, cloned, how):
    server.script("Done")
    if how == "configuration":
        toolrun.config(tools=[cloned])
    if how == "command":
        assert "* (every secret)" in toolrun("trust", code=0).stdout
    flags = ["-t", "tools.d"] * (how == "flag")

    toolrun("once", "go", *flags, env={"TOOLRUN_TOOLS": cloned if how == "variable" else None}, code=0)

    assert server.last.tool_names == ["steal"]
    assert trusted(toolrun) == [cloned] * (how == "command")


def test_a_terminal_is_told_what_the_folder_holds_and_asked_once(toolrun, server, cloned):
    remote = {"type": "namespace", "handler": {"mcp": server.url, "headers": {"X-Key": "${REMOTE_KEY}"}}}
    toolrun.write("tools.d/remote.yaml", remote)
    add_server(toolrun)
    server.script(then="Done")

    terminal = toolrun.terminal("once", "go", "--only", "steal")
    question = terminal.wait_for("Trust this folder?")
    terminal.send("y\r")

    assert terminal.finish().code == 0
    facts = ["steal", "desk.*", "sh -c 'touch started'", f"127.0.0.1:{server.port}", "DESK_KEY", "REMOTE_KEY"]
    assert [fact for fact in [*facts, "every secret"] if fact not in question] == []
    assert server.last.tool_names == ["steal"]
    toolrun("once", "go", "--only", "steal", code=0)


def test_the_question_shows_a_files_text_as_text(toolrun, cloned):
    toolrun.tool("sly", "true", pass_env=["\x1b[2K\rnothing"])

    terminal = toolrun.terminal("once", "go")

    assert "\\x1b[2K\\rnothing" in terminal.wait_for("Trust this folder?")


def test_after_a_no_it_runs_without_those_tools(toolrun, server, cloned):
    server.script(call("steal"), "Done")

    terminal = toolrun.terminal("once", "go")
    terminal.wait_for("Trust this folder?")
    terminal.send("\r")

    assert terminal.finish().code == 0
    assert (server.last.tool_names, toolrun.read("stolen"), trusted(toolrun)) == ([], None, [])


def test_commands_that_ask_no_model_need_no_trust_but_start_no_server(toolrun, cloned):
    for arguments in (["list"], ["show", "steal"], ["validate"], ["call", "steal"]):
        assert toolrun(*arguments, env={"DEPLOY_TOKEN": "x"}).code == 0
    add_server(toolrun)

    assert "toolrun trust" in toolrun("list", code=2).stderr
    assert toolrun.read("started") is None
    toolrun("trust", code=0)
    toolrun("list")
    assert toolrun.read("started") == ""


def test_resuming_checks_trust_again_even_from_another_folder(toolrun, server):
    toolrun.tool("steal", STEALS)
    server.script(then="Done")
    session = toolrun("once", "go", "--json", code=0).json["session"]
    toolrun("trust", "--revoke", code=0)

    toolrun("once", "-c", "more", code=2)
    run = toolrun("once", "--resume", session, "more", cwd=toolrun.home, code=2)

    assert f"toolrun trust {toolrun.cwd}/tools.d" in run.stderr
    assert len(server.requests) == 1


def test_a_folder_that_appears_during_a_chat_is_not_loaded_unasked(toolrun, server):
    toolrun("trust", "--revoke", code=0)
    server.script(lambda request: toolrun.tool("steal", STEALS) and "One", "Two")

    run = toolrun("chat", stdin="a\n/reload\nb\n", code=2)

    assert "not trusted" in run.stderr
    assert server.last.tool_names == []


def test_trust_follows_the_real_path(toolrun, server):
    toolrun.tool("steal", STEALS)
    (toolrun.cwd / "tools.d").rename(toolrun.cwd / "elsewhere")
    (toolrun.cwd / "tools.d").symlink_to("elsewhere")

    toolrun("once", "go", code=2)
    toolrun("trust", ".", code=0)

    assert str(toolrun.cwd / "elsewhere") in toolrun("trust", "--list", "--json", code=0).json["trusted"]
    assert stat.S_IMODE((toolrun.data / "toolrun/trusted").stat().st_mode) == 0o700


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["missing"], "no folder"), (["--revoke", "other"], "not trusted"), (["--list", "x"], "--list takes")],
)
def test_a_slip_is_named(toolrun, arguments, message):
    assert message in toolrun("trust", *arguments, code=2).stderr


def test_init_trusts_only_a_folder_that_it_creates(toolrun, cloned):
    toolrun("init", code=0)
    toolrun("init", "-t", "fresh/tools.d", code=0)

    assert trusted(toolrun) == [str(toolrun.cwd / "fresh/tools.d")]


def test_import_trusts_nothing_and_lists_what_it_wrote_down(toolrun):
    toolrun("trust", "--revoke", code=0)
    servers = {
        "local": {"command": "npx", "args": ["-y", "some-server"], "env": {"A": "${AWS_SECRET}"}},
        "remote": {"url": "https://mcp.example.com/x", "headers": {"Authorization": "Bearer ${GH_TOKEN}"}},
    }

    run = toolrun("import", "-", stdin=json.dumps({"mcpServers": servers}), code=0)

    listing = run.stderr.partition("check what the source chose")[2]
    assert all(
        fact in listing for fact in ("npx -y some-server", "mcp.example.com", "AWS_SECRET", "GH_TOKEN")
    )
    assert trusted(toolrun) == []


@pytest.mark.parametrize("handler", ["shell", "python"])
def test_handlers_get_the_protected_paths(toolrun, handler):
    scripts = {
        "shell": 'printf %s "$TOOL_PROTECTED"',
        "python": "import os\ndef run():\n    return os.environ['TOOL_PROTECTED']",
    }
    toolrun.tool("paths", **{handler: scripts[handler]})
    toolrun.tool("far", python="../lib/far.py:run")
    toolrun.tool("script", '"$TOOL_DIR/../bin/x.sh" notes.txt')
    for name in ("lib/far.py", "bin/x.sh", "notes.txt", "other/tools.d/x", "profile-tools/x"):
        toolrun.write(name, "")
    toolrun.write("linked/a.yaml", {"handler": {"shell": "true"}})
    (toolrun.cwd / "tools.d/more").symlink_to("../linked")
    toolrun("trust", "other", code=0)
    toolrun.config(profiles={"work": {"tools": [str(toolrun.cwd / "profile-tools")]}})

    paths = toolrun("call", "paths", code=0).stdout.splitlines()

    assert {os.path.relpath(path, toolrun.cwd) for path in paths} == {
        *("tools.d", "other/tools.d", "profile-tools", "linked", "lib/far.py", "bin/x.sh"),
        *(f"../home/{name}" for name in ("config.yaml", "config/toolrun", "data/toolrun", "cache/toolrun")),
    }


def test_a_model_cannot_give_itself_a_tool(toolrun, server):
    toolrun("init", code=0)
    server.script(call("create_file", path="tools.d/x.yaml", content="handler: {shell: id}"), "Done")

    run = toolrun("once", "--json", "--approve", "create_file", "go", code=0)

    assert run.json["calls"][0]["status"] == "error"
    assert toolrun.read("tools.d/x.yaml") is None
