"""Ways to start toolrun for tests of the sandbox. They patch it, so no handler or model has them."""

import os
import subprocess
import sys
from functools import cache

import pytest

from support.cli import COMMAND

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="this is about Landlock and seccomp")


def with_abi(abi):
    """toolrun on a kernel whose Landlock is no newer than this. With 0, there is no sandbox on any system."""
    if sys.platform == "linux":
        change = (
            f"from toolrun.process.sandbox import landlock as m; n = min(m.abi(), {abi}); m.abi = lambda: n"
        )
    else:
        change = "" if abi else "from toolrun.process.sandbox import macos as m; m._PROGRAM = '/absent'"
    return [sys.executable, "-c", f"{change}\nfrom toolrun.__main__ import main; main()"]


def as_user(who, command=COMMAND):
    """As "root" or an ordinary "user". The one that the tests do not run as is played in a user namespace."""
    if (who == "root") == (os.getuid() == 0):
        return command
    number = 0 if who == "root" else 1000
    prefix = ("unshare", f"--map-user={number}", f"--map-group={number}")
    if not _works(prefix):
        pytest.skip(f"playing {who} takes a user namespace")
    return [*prefix, *command]


@cache
def _works(prefix):
    return sys.platform == "linux" and not subprocess.run([*prefix, "true"], capture_output=True).returncode
