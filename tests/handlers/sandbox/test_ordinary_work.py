"""Everyday programs work in the sandbox."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest
from support.calls import results
from support.server import call


def test_files_can_be_copied_packed_and_made_executable(commands):
    (done,) = commands(
        "mkdir -p a/b; echo 'echo hi' > a/b/s; chmod +x a/b/s; touch -t 200001020304 a/b/s; ln -s s a/b/l;"
        "cp -pR a c; tar cf t.tar c; rm -r c; tar xf t.tar; mv c/b d; sed -i.old s/hi/ho/ d/s;"
        "cat <(d/l) > /dev/stdout; date -r d/s.old +%Y; cat <<< $(mktemp) > /dev/null"
    )

    assert done["result"] == "ho\n2000\n"


def test_pytest_runs_in_a_virtual_environment(toolrun, commands):
    toolrun.write("test_it.py", "def test_it(tmp_path):\n    (tmp_path / 'a').touch()\n")

    tests, fresh = commands("pytest -q", "python -m venv --without-pip v; v/bin/python -c 'print(1)'")

    assert "1 passed" in tests["result"]
    assert fresh["result"] == "1\n"


def test_a_handler_can_have_an_interpreter_in_the_home_folder(toolrun, server):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", toolrun.home / "envs/mine"], check=True)
    toolrun.write(next(toolrun.home.glob("envs/mine/lib/*/site-packages")) / "library.py", "WORD = 'found'")
    source = "import library\ndef run():\n    return library.WORD\n"
    toolrun.tool("mine", python=source, interpreter="~/envs/mine/bin/python", allow={})

    assert results(toolrun, server, "mine") == ["found"]


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
def test_uv_runs_a_project(toolrun, commands):
    toolrun.write("pyproject.toml", '[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.11"\n')

    (done,) = commands("uv run -q --offline python -c 'print(1)'", allow={"write": ["."], "network": True})

    assert done["result"] == "1\n"


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_node_runs_and_starts_a_child(commands):
    (done,) = commands(
        """node -p 'require("child_process").execSync("echo hi").toString().trim()'""", allow={}
    )

    assert done["result"] == "hi\n"


def test_the_reference_filesystem_server_works(toolrun, server, tmp_path):
    if not (command := os.environ.get("TOOLRUN_TEST_MCP_FILESYSTEM")):
        pytest.skip("set TOOLRUN_TEST_MCP_FILESYSTEM to the command that starts that server")
    words = [*shlex.split(command), str(toolrun.cwd), str(tmp_path / "work")]
    toolrun.tool("fs", type="namespace", mcp=words, confirm=False, allow={"write": ["."]})
    inside, outside = toolrun.cwd / "a.txt", tmp_path / "work/b.txt"

    results(
        toolrun, server, *(call("fs__write_file", path=str(path), content="x") for path in (inside, outside))
    )

    assert (inside.exists(), outside.exists()) == (True, False)


def test_git_runs_the_users_filters(toolrun):
    attributes = toolrun.home / "attributes"
    attributes.write_text("*.up filter=up\n")
    settings = f'[core]\nattributesFile = {attributes}\n[filter "up"]\nclean = tr a-z A-Z\nrequired = true\n'
    (toolrun.home / ".gitconfig").write_text(settings)
    toolrun.tool("add", "git init -q; echo abc > x.up; git add x.up; git show :x.up", allow={"write": ["."]})

    assert toolrun("call", "add", code=0).stdout == "ABC\n"


def test_an_agent_file_that_protects_the_working_folder_gets_a_warning(toolrun, server):
    toolrun.tool("change", "touch new", allow={"write": ["."]})
    server.script("Done", "Done")

    def warning_for(path):
        toolrun.write(path, {"type": "agent", "description": "Fix.", "tools": ["change"]})
        return toolrun("once", "-q", "--agent", path, "go", code=0).stderr

    assert warning_for("team/mend.yaml") == ""
    assert "change can change nothing here" in warning_for("fix.yaml")
