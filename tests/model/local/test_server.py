"""`--local`: starting and stopping llama-server."""

import os
import signal
from pathlib import Path

import pytest
from support.cli import eventually


@pytest.fixture
def llama_server(toolrun):
    """Puts a script of that name on PATH."""

    def install(script):
        toolrun.write("model.gguf", "")
        toolrun.write("bin/llama-server", f"#!/bin/sh\n{script}\n").chmod(0o755)
        toolrun.env["PATH"] = f"{toolrun.cwd / 'bin'}{os.pathsep}{toolrun.env['PATH']}"

    return install


def test_without_the_program_or_the_extra_it_says_how_to_get_either(toolrun, dead_url):
    toolrun.write("hidden/sitecustomize.py", "import sys; sys.modules['rattler'] = None")
    env = {"PATH": "/nowhere", "PYTHONPATH": toolrun.cwd / "hidden", "CONDA_CHANNEL_ALIAS": dead_url}

    run = toolrun("once", "go", "--local", toolrun.write("model.gguf", ""), env=env, code=2)

    assert "install llama.cpp" in run.stderr
    assert "toolrun[local]" in run.stderr


def test_a_missing_file_is_not_taken_for_a_repository(toolrun):
    assert "no file models/small.gguf" in toolrun("once", "go", "--local", "models/small.gguf", code=2).stderr


def test_a_server_that_fails_to_start_is_quoted(toolrun, llama_server):
    llama_server('echo "cannot load $*" >&2; exit 1')

    run = toolrun("once", "go", "--local", "model.gguf", code=3)

    assert f"cannot load -m {toolrun.cwd}/model.gguf --host 127.0.0.1" in run.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_server_is_stopped_even_before_it_is_ready(toolrun, llama_server, number):
    # Nothing can guard the instant of starting against SIGKILL. A full pipe waits until toolrun is past it.
    wait = "head -c 200000 /dev/zero; " * (number == signal.SIGKILL)
    llama_server(f"trap '' TERM INT; {wait}touch started; sleep 600")
    process = toolrun.start("once", "go", "--local", "model.gguf")
    eventually(lambda: toolrun.read("started") is not None)

    process.send_signal(number)

    process.finish()
    assert toolrun.leftovers() == []


def test_a_real_model_runs_a_tool_and_is_stopped(toolrun, server):
    program, model = os.environ.get("TOOLRUN_TEST_LLAMA_SERVER"), os.environ.get("TOOLRUN_TEST_GGUF")
    if not (program and model):
        pytest.skip("set TOOLRUN_TEST_LLAMA_SERVER and TOOLRUN_TEST_GGUF: see scripts/real-server")
    toolrun.tool(
        "get_weather", "echo 23 degrees", {"city": "string"}, description="Get the weather in a city."
    )
    toolrun.config(temperature=0)
    environment = {
        "PATH": f"{Path(program).parent}{os.pathsep}{toolrun.env['PATH']}",
        "LLAMA_ARG_CHAT_TEMPLATE_FILE": Path(__file__).parents[3] / "scripts/real-server/tools.jinja",
        "LLAMA_ARG_CTX_SIZE": 2048,
    }

    run = toolrun(
        "once", "What is the weather in Lisbon?", "--local", model, env=environment, timeout=300, code=0
    )

    assert "23" in run.stdout
    assert (server.requests, toolrun.leftovers()) == ([], [])
