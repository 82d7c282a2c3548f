"""A newcomer's first commands. `.ci/run` repeats them with TOOLRUN_TEST_INSTALLED, on an installed wheel."""

import functools
import os
from pathlib import Path

import pytest
from support.server import call


@pytest.fixture
def installed(toolrun):
    command = os.environ.get("TOOLRUN_TEST_INSTALLED")
    if not command:
        return toolrun
    toolrun.env["PATH"] = os.pathsep.join([str(Path(command).parent), os.defpath])
    return functools.partial(toolrun, command=[command])


def test_the_demo_needs_no_endpoint(installed, server):
    run = installed("demo", code=0)

    assert "recording" in run.stdout + run.stderr
    assert server.requests == []


def test_the_starter_tools_pass_their_checks(installed, toolrun):
    installed("init", code=0)

    assert list(toolrun.cwd.glob("tools.d/*.yaml"))
    installed("validate", "--fail-on", "warning", code=0)
    installed("test", code=0)


def test_a_prompt_runs_shell_and_python_tools(installed, toolrun, server):
    toolrun.tool("greet", 'printf "hello %s" "$ARG_NAME"', {"name": "string"})
    toolrun.tool("double", python="def run(n):\n    return 2 * n\n", parameters={"n": "integer"})
    server.script([call("greet", name="Ada"), call("double", n=21)], "Done")

    assert installed("once", "go", code=0).stdout == "Done\n"
    assert server.last.results == ["hello Ada", "42"]
