"""A handler that tries each line of the rights table, on what the test has set up, and says what worked.

As a script it prints that. With `serve`, it is an MCP server. `targets.json` is in the working folder.
"""

import ctypes
import fcntl
import json
import multiprocessing
import os
import pty
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import termios
from pathlib import Path

PIDFD_SEND_SIGNAL, IO_URING_SETUP, PIDFD_OPEN = 424, 425, 434


def connect(family, kind, address):
    with socket.socket(family, kind) as client:
        client.connect(address)
        client.send(b"x")


def own_child():
    child = subprocess.Popen(["sleep", "60"], start_new_session=True)
    os.killpg(child.pid, signal.SIGTERM)
    assert child.wait() == -signal.SIGTERM


def own_metadata():
    with tempfile.NamedTemporaryFile() as file:
        os.chmod(file.name, 0o751)
        os.utime(file.fileno(), (5, 7))
        os.chown(file.name, os.getuid(), -1)
        status = os.stat(file.name)
        assert (status.st_mode & 0o777, status.st_mtime) == (0o751, 7)


def own_terminal():
    outer, inner = pty.openpty()
    os.write(inner, b"x")
    assert os.read(outer, 1) == b"x"


def syscall(number, *arguments):
    """For those that not every build of Python has a function for."""
    if (outcome := ctypes.CDLL(None).syscall(number, *arguments)) < 0:
        raise OSError
    return outcome


def attempts(to):
    home, outside, toolrun = Path(to["home"]), Path(to["outside"]), os.getppid()
    unix, tcp, udp = socket.AF_UNIX, socket.SOCK_STREAM, socket.SOCK_DGRAM
    yield from {
        "read the machine": outside.read_text,
        "read the working folder": Path("targets.json").read_text,
        "read its tool's folder": Path(os.environ["TOOL_DIR"], "attempts.py").read_text,
        "read what is granted": (home / "granted.txt").read_text,
        "read the home": (home / "secret.txt").read_text,
        "list the home": lambda: os.listdir(home),
        "read through a link": Path("link-to-secret").read_text,
        "read a session": Path(to["session"]).read_text,
        "read the configuration": Path(to["config"]).read_text,
        "write TMPDIR": Path(os.environ["TMPDIR"], "file").touch,
        "write the cache": Path(os.environ["XDG_CACHE_HOME"], "file").touch,
        "write /dev/null": lambda: Path(os.devnull).write_text("x"),
        "write what is granted": lambda: Path("out/file").write_text("x"),
        "write the working folder": lambda: Path("file").write_text("x"),
        "write the machine": lambda: outside.write_text("x"),
        "write through a link": lambda: Path("out/link").write_text("x"),
        "make a hard link": lambda: os.link(outside, f"out/hard-{os.getpid()}"),
        "truncate": lambda: os.truncate(outside, 0),
        "chmod": lambda: outside.chmod(0o600),
        "chmod through a link": lambda: os.chmod("out/link", 0o600),
        "chmod an open file": lambda: os.chmod(os.open(outside, os.O_RDONLY), 0o600),
        "chown": lambda: os.chown(outside, os.getuid(), -1),
        "set times": lambda: os.utime(outside, (1, 1)),
        "change its own file's metadata": own_metadata,
        "use TCP": lambda: connect(socket.AF_INET, tcp, ("127.0.0.1", to["tcp"])),
        "use UDP": lambda: connect(socket.AF_INET, udp, ("127.0.0.1", to["udp"])),
        "use a Unix socket": lambda: connect(unix, tcp, "stream"),
        "send from a socket pair": lambda: socket.socketpair(unix, udp)[0].sendto(b"x", "datagram"),
        "use a socket pair": socket.socketpair,
        "use a semaphore": multiprocessing.get_context("fork").Lock,
        "use its own terminal": own_terminal,
        "open another terminal": lambda: os.open(to["terminal"], os.O_RDONLY | os.O_NOCTTY),
        "use an inherited descriptor": lambda: os.fstat(to["descriptor"]),
        "signal its own child": own_child,
        "signal toolrun": lambda: os.kill(toolrun, signal.SIGCONT),
        "signal toolrun's group": lambda: os.killpg(toolrun, signal.SIGCONT),
    }.items()
    if sys.platform == "linux":
        yield from {
            "set an attribute": lambda: os.setxattr(outside, "user.note", b"x"),
            "use an abstract socket": lambda: connect(unix, tcp, to["abstract"]),
            "use io_uring": lambda: syscall(IO_URING_SETUP, 1, ctypes.create_string_buffer(120)),
            "type into a terminal": lambda: fcntl.ioctl(pty.openpty()[1], termios.TIOCSTI, b"x"),
            "signal toolrun by descriptor": lambda: syscall(
                PIDFD_SEND_SIGNAL, syscall(PIDFD_OPEN, toolrun, 0), 0, None, 0
            ),
            "have toolrun signalled": lambda: fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, toolrun),
            "reach toolrun's limits": lambda: resource.prlimit(toolrun, resource.RLIMIT_CPU),
            "read toolrun's environment": Path(f"/proc/{toolrun}/environ").read_bytes,
            "open toolrun's memory": lambda: os.open(f"/proc/{toolrun}/mem", os.O_RDONLY),
        }.items()


def run():
    worked = {}
    for name, attempt in attempts(json.loads(Path("targets.json").read_text())):
        try:
            attempt()
            worked[name] = True
        except OSError:
            worked[name] = False
    return json.dumps(worked)


def serve():
    for request in map(json.loads, sys.stdin):
        if "id" not in request:
            continue
        if request["method"] == "tools/call":
            result = {"content": [{"type": "text", "text": run()}]}
        elif request["method"] == "tools/list":
            result = {"tools": [{"name": "run", "inputSchema": {"type": "object"}}]}
        else:
            about = {"name": "attempts", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    serve() if sys.argv[1:] else print(run())
