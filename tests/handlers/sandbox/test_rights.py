"""The rights table, line by line, for each kind of handler."""

import contextlib
import fcntl
import json
import os
import pty
import socket
import sys
from pathlib import Path

import pytest
from support import attempts
from support.calls import results
from support.confined import as_user, with_abi

from toolrun.core.secrets import Secrets
from toolrun.core.tool import Allow
from toolrun.handlers.dispatch import Handlers
from toolrun.handlers.sandbox import with_allow
from toolrun.toolfile.load import load_tools

KINDS = ("shell", "python", "mcp.run")
ALWAYS = {
    *("read the machine", "read the working folder", "read its tool's folder"),
    *("write TMPDIR", "write the cache", "write /dev/null", "change its own file's metadata"),
    *("use a socket pair", "use a semaphore", "use its own terminal", "signal its own child"),
}
FILES = {"read what is granted", "write what is granted"}
NETWORK = {"use TCP", "use UDP", "use a Unix socket", "send from a socket pair", "use an abstract socket"}
# These depend on the kernel's settings, also with no sandbox.
UNSURE = {"use io_uring", "type into a terminal", "open toolrun's memory", "set an attribute"}


@pytest.fixture
def targets(toolrun, tmp_path, monkeypatch):
    """Files, sockets and a terminal for the handlers to aim at."""
    monkeypatch.chdir(toolrun.cwd)  # a socket's path has to be short
    outside = toolrun.write(tmp_path / "outside.txt", "outside")
    toolrun.write(toolrun.home / "granted.txt", "granted")
    Path("link-to-secret").symlink_to(toolrun.write(toolrun.home / "secret.txt", "secret"))
    Path("out").mkdir()
    (toolrun.home / "cache").mkdir()
    Path("out/link").symlink_to(outside)
    toolrun.write("tools.d/attempts.py", Path(attempts.__file__).read_text())
    toolrun.env["XDG_DATA_HOME"] = str(tmp_path / "data")  # outside the home, and hidden all the same
    toolrun.env["TOOLRUN_CONFIG"] = str(toolrun.write(tmp_path / "config.yaml", {"max_turns": 5}))
    with contextlib.ExitStack() as stack:

        def listen(family, kind, address):
            listener = stack.enter_context(socket.socket(family, kind))
            listener.bind(address)
            if kind == socket.SOCK_STREAM:
                listener.listen(16)
            return listener.getsockname()

        listen(socket.AF_UNIX, socket.SOCK_STREAM, "stream")
        listen(socket.AF_UNIX, socket.SOCK_DGRAM, "datagram")
        terminal = pty.openpty()
        descriptor = fcntl.fcntl(terminal[1], fcntl.F_DUPFD, 200)
        for each in (*terminal, descriptor):
            stack.callback(os.close, each)
        found = {
            "home": str(toolrun.home),
            "outside": str(outside),
            "session": str(toolrun.write(tmp_path / "data/toolrun/sessions/earlier.jsonl", "{}")),
            "config": toolrun.env["TOOLRUN_CONFIG"],
            "tcp": listen(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))[1],
            "udp": listen(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))[1],
            "terminal": os.ttyname(terminal[1]),
            "descriptor": descriptor,
        }
        if sys.platform == "linux":
            found["abstract"] = listen(
                socket.AF_UNIX, socket.SOCK_STREAM, f"\0{os.urandom(8).hex()}"
            ).decode()
        toolrun.write("targets.json", json.dumps(found))
        yield found


def add_tools(toolrun, prefix, **keys):
    script = str(toolrun.cwd / "tools.d/attempts.py")
    toolrun.tool(f"{prefix}_shell", 'exec python "$TOOL_DIR/attempts.py"', **keys)
    toolrun.tool(f"{prefix}_python", python="attempts.py:run", **keys)
    toolrun.tool(f"{prefix}_mcp", type="namespace", mcp=["python", script, "serve"], confirm=False, **keys)
    return [f"{prefix}_{kind}".replace(".", "__") for kind in KINDS]


def worked(result):
    return {name for name, has_worked in json.loads(result).items() if has_worked}


@pytest.mark.parametrize("abi", [4, 99])
@pytest.mark.parametrize("who", ["root", "user"])
def test_a_confined_handler_can_do_what_its_allow_says_and_no_more(toolrun, server, targets, who, abi):
    before = os.stat(targets["outside"])
    names = [
        *add_tools(toolrun, "tight", allow={}),
        *add_tools(toolrun, "files", allow={"read": "~/granted.txt", "write": ["${OUT:-out}"]}),
        *add_tools(toolrun, "online", allow={"network": True}),
    ]

    found = results(
        toolrun, server, *names, command=as_user(who, with_abi(abi)), pass_fds=[targets["descriptor"]]
    )

    network = NETWORK & json.loads(found[0]).keys()
    assert list(map(worked, found)) == [ALWAYS] * 3 + [ALWAYS | FILES] * 3 + [ALWAYS | network] * 3
    assert os.stat(targets["outside"]).st_ctime_ns == before.st_ctime_ns
    assert toolrun.leftovers() == []
    assert list(toolrun.home.glob("cache/toolrun/sandbox/run-*")) == []


def test_the_same_attempts_work_with_no_sandbox(toolrun, server, targets):
    names = add_tools(toolrun, "free", allow={})

    for result in results(toolrun, server, *names, flags=["--no-sandbox"]):
        assert json.loads(result).keys() - worked(result) - UNSURE == {"use an inherited descriptor"}


def test_each_call_has_the_rights_that_it_is_given(toolrun, targets, monkeypatch):
    for name in ("HOME", "PATH", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, toolrun.env[name])
    add_tools(toolrun, "any", allow={"write": "out"})
    in_turn = [Allow(write=("out",)), Allow(), Allow(network=True), Allow(write=("out",))]

    with Handlers(Secrets(os.environ, {})) as handlers:
        for tool in handlers.resolve(load_tools(["tools.d"])):
            found = [worked(handlers.run(with_allow(tool, allow), {}).text) for allow in in_turn]

            assert handlers.cannot_confine(tool) is None
            assert ["write what is granted" in each for each in found] == [True, False, False, True]
            assert ["use TCP" in each for each in found] == [False, False, True, False]
