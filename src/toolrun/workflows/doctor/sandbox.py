"""Proving the sandbox: a confined script tries what it must not be able to do, on things made for it."""

import os
import socket
import tempfile

from toolrun.core.errors import ResourceError
from toolrun.core.secrets import Secrets
from toolrun.core.spelling import option
from toolrun.core.tool import Allow, HandlerSpec, Tool
from toolrun.handlers.dispatch import Handlers
from toolrun.handlers.shell.settings import ShellSettings
from toolrun.process.sandbox import mechanism
from toolrun.workflows.doctor.probes import Check

_SCRIPT = """
echo > "$TMPDIR/own"
exec 2> /dev/null
if (echo > outside); then echo "write outside its folders"; fi
if (read -r line < private); then echo "read a hidden file"; fi
if (echo > "/dev/udp/127.0.0.1/$ARG_PORT"); then echo "use the network"; fi
if kill -0 "$PPID"; then echo "signal toolrun"; fi
echo done
"""


def check_sandbox() -> Check:
    if why := mechanism.obstacle():
        return Check("sandbox", "note", f"none: {why}", f"a tool with `allow` needs {option('no_sandbox')}")
    try:
        *managed, last = _probe().splitlines()
    except (OSError, ResourceError) as error:
        managed, last = [], str(error)
    if last != "done":
        return Check("sandbox", "fault", f"{mechanism.name()}: the probe failed", " ".join([*managed, last]))
    if managed:
        return Check("sandbox", "fault", f"{mechanism.name()}: a confined probe could {', '.join(managed)}")
    protection = (
        "are read-only" if mechanism.ENFORCES_READ_ONLY else "are compared and put back after each call"
    )
    return Check(
        "sandbox",
        "ok",
        f"{mechanism.name()}: a probe could not write, read, connect or signal",
        f"protected paths in a writable folder {protection}",
    )


def _probe() -> str:
    with (
        tempfile.TemporaryDirectory(prefix="toolrun-doctor-") as folder,
        socket.socket(type=socket.SOCK_DGRAM) as listener,
    ):
        listener.bind(("127.0.0.1", 0))
        with open(private := os.path.join(folder, "private"), "w") as file:
            file.write("private\n")
        spec = HandlerSpec("shell", _SCRIPT, folder, ShellSettings({}), timeout=10, cwd=folder, allow=Allow())
        with Handlers(Secrets(os.environ, {})) as handlers:
            handlers.hide(private)
            return handlers.run(Tool("probe", handler=spec), {"port": listener.getsockname()[1]}).text
