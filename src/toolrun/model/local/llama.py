"""Finding llama-server, and installing conda-forge's build of it into the cache."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile

from toolrun.core import urls
from toolrun.core.errors import EndpointError, UsageError
from toolrun.core.spelling import option
from toolrun.model.local import cache
from toolrun.model.local.cache import Reporter
from toolrun.model.local.download import Download, fetch_all

BY_HAND = "install llama.cpp: `brew install llama.cpp`, or `conda install -c conda-forge llama.cpp`"


def find() -> str | None:
    return shutil.which("llama-server") or _installed()


def channel() -> str:
    alias = os.environ.get("CONDA_CHANNEL_ALIAS") or "https://conda.anaconda.org"
    return f"{urls.checked(alias, 'CONDA_CHANNEL_ALIAS').rstrip('/')}/conda-forge"


def require_installer() -> None:
    if not find_spec("rattler"):
        raise UsageError(
            f"{option('local')} needs llama-server, which is not on PATH",
            "toolrun fetches it if it has its extra, toolrun[local]; in a clone of it: "
            f"uv run --extra local toolrun, or uv tool install '.[local]'. Or {BY_HAND}",
        )


def install(reporter: Reporter) -> str:
    """Returns the program's path."""
    home = _home()
    with cache.filling(home, reporter) as lock:
        if program := _installed():  # by the toolrun that had the lock before
            return program
        # The programs get their own path written into them, so they cannot be staged elsewhere.
        for unfinished in ("env", "scratch/unpacked"):
            shutil.rmtree(home / unfinished, ignore_errors=True)
        _run_installer(home, lock, reporter)
        cache.write_receipt(home / "installed.json", {"program": home / "env/bin/llama-server"})
        shutil.rmtree(home / "scratch", ignore_errors=True)
    return str(home / "env/bin/llama-server")


def environment() -> dict[str, str]:
    """For the installer and the server, which have no business with the hub."""
    return {name: value for name, value in os.environ.items() if name != "HF_TOKEN"}


def _home() -> Path:
    return cache.folder() / "llama.cpp"


def _installed() -> str | None:
    program = cache.read_receipt(_home() / "installed.json").get("program")
    return str(program) if program else None


def _run_installer(home: Path, lock: int, reporter: Reporter) -> None:
    script, env = Path(__file__).with_name("conda.py"), environment()
    if urls.is_loopback(channel()):  # a proxy's loopback is not ours
        env = {name: value for name, value in env.items() if not name.lower().endswith("_proxy")}
    with (
        TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            [
                sys.executable,
                "-P",
                str(script),
                channel(),
                "llama.cpp",
                str(home / "env"),
                str(home / "scratch"),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=env,
            pass_fds=[lock],  # if toolrun is killed, nobody else starts before this has ended
            start_new_session=True,
        ) as installer,
    ):
        try:
            assert installer.stdout
            if needed := installer.stdout.readline():
                packages = [
                    Download(url, home / "scratch" / os.path.basename(name), size, sha256)
                    for url, name, size, sha256 in json.loads(needed)
                ]
                fetch_all("llama.cpp", packages, {}, reporter)
                installer.communicate(json.dumps([str(each.path) for each in packages]).encode() + b"\n")
            if installer.wait():
                log.seek(0)
                reason = log.read().strip()[-1000:].replace(channel(), urls.shown(channel()))
                message = f"llama.cpp could not be installed from {urls.shown(channel())}: {reason}"
                raise EndpointError(message, f"run the command again, or {BY_HAND}")
        finally:
            installer.kill()
