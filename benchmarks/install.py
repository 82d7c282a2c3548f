"""Each program in an environment of its own, with its bytecode compiled."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "toolrun-benchmarks"


@functools.cache
def from_pypi(package, executable):
    return _into_venv(package, executable, package)


@functools.cache
def toolrun():
    """The checkout as it is now, installed as a user would have it."""
    return _into_venv("toolrun", "toolrun", "--reinstall-package", "toolrun", CHECKOUT)


@functools.cache
def from_conda_forge(package):
    executable = CACHE / package / "bin" / package
    if not executable.exists():
        if not shutil.which("micromamba"):
            sys.exit(f"error: installing {package} needs micromamba on PATH")
        _run("micromamba", "create", "--quiet", "--yes", "-p", CACHE / package, "-c", "conda-forge", package)
    return executable


def version(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1]


def _into_venv(name, executable, *requirement):
    folder = CACHE / name
    if not (folder / "bin/python").exists():
        _run("uv", "venv", "--quiet", "--clear", "--python", sys.executable, folder)
    _run("uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *requirement)
    return folder / "bin" / executable


def _run(*command):
    subprocess.run(command, check=True, stdout=sys.stderr)
