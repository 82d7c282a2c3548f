"""Fixtures. `support.server`, `support.cli` and `support.terminal` each start with an example."""

import json
import os
import signal
import socket
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.cli import Toolrun  # noqa: E402
from support.server import APIS, Server  # noqa: E402

import toolrun as package  # noqa: E402
from toolrun.process.sandbox import mechanism  # noqa: E402

# Under `nohup` or a script's `&` these are ignored, and would be in each program that a test signals.
for number, usual in ((signal.SIGHUP, signal.SIG_DFL), (signal.SIGINT, signal.default_int_handler)):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, usual)


@pytest.fixture
def server():
    with Server() as scripted:
        yield scripted


@pytest.fixture
def tls_server(tmp_path):
    """A second scripted server, on https. A client trusts it with SSL_CERT_FILE set to its `ca_file`."""
    with Server(ca_file=tmp_path / "ca.pem") as scripted:
        yield scripted


@pytest.fixture
def dead_url():
    """A loopback port that this test holds, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


@pytest.fixture
def toolrun(tmp_path, server):
    """The CLI, pointed at `server`."""
    cli = Toolrun(tmp_path, server.url)
    yield cli
    cli.close()


@pytest.fixture(params=list(APIS))
def api(request, toolrun):
    """Runs the test once for each API, which `toolrun` then uses."""
    toolrun.env["TOOLRUN_API"] = request.param
    return request.param


RECORDING_HANDLER = """
import json

def run(text=None):
    with open("notes.jsonl", "a") as notes:
        notes.write(json.dumps(text) + "\\n")
    return "pong" if text is None else f"noted {text}"
"""


@pytest.fixture
def notes(toolrun):
    """Adds two tools with effects, `note(text)` and `ping()`. `notes()` has each run's text, or None."""
    toolrun.tool("note", python=RECORDING_HANDLER, parameters={"text": "string"})
    toolrun.tool("ping", python=RECORDING_HANDLER)
    return lambda: [json.loads(line) for line in (toolrun.read("notes.jsonl") or "").splitlines()]


@pytest.fixture(scope="session")
def corpus():
    """A folder of real tool definitions, queries and calls: tools.jsonl, queries.jsonl and calls.jsonl."""
    return _real_data("TOOLRUN_TEST_CORPUS", "corpus", "tool definitions")


@pytest.fixture(scope="session")
def openapi_documents():
    return _real_data("TOOLRUN_TEST_OPENAPI", "openapi", "OpenAPI documents")


def _real_data(variable, usual_name, what):
    folder = Path(os.environ.get(variable) or Path(__file__).parents[2] / "shared" / usual_name)
    if not folder.is_dir():
        pytest.skip(f"set {variable} to a folder of real {what}")
    return folder


@pytest.fixture
def real_server(toolrun):
    """The URL of a real model, at which `toolrun` then points."""
    url = os.environ.get("TOOLRUN_TEST_SERVER")
    if not url:
        pytest.skip("set TOOLRUN_TEST_SERVER to a running model: see scripts/real-server")
    toolrun.env["TOOLRUN_BASE_URL"] = url
    return url


@pytest.fixture
def open_agent(toolrun, server, monkeypatch):
    """Makes Agents in this process, with the folder and the environment that the command would have."""
    for name in [name for name in os.environ if not name.startswith("PYTEST")]:
        monkeypatch.delenv(name)
    for name, value in toolrun.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(toolrun.cwd)
    opened = []

    def make(**keywords):
        tools = {"tools": ["tools.d"]} if (toolrun.cwd / "tools.d").exists() else {}
        opened.append(package.Agent(**{"base_url": server.url, **tools, **keywords}))
        return opened[-1]

    yield make
    for agent in opened:
        agent.close()


@pytest.fixture
def sandbox_is_available():
    if why := mechanism.obstacle():
        pytest.skip(why)
