"""Each program in an environment of its own, with its bytecode compiled."""

import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "toolrun-benchmarks"
VERSIONS = {}  # of the peers that have been asked for


@functools.cache
def from_pypi(name, executable, requirement=None):
    path = _into_venv(name, executable, requirement or name)
    package = (requirement or name).partition("[")[0]
    code = f"from importlib.metadata import version; print(version({package!r}))"
    _note_version(name, path.with_name("python"), "-c", code)
    return path


@functools.cache
def from_npm(package, executable):
    path = CACHE / executable / "node_modules/.bin" / executable
    if not (shutil.which("node") and shutil.which("npm")):
        sys.exit(f"error: {executable} needs node and npm on PATH")
    if not path.exists():
        _run("npm", "install", "--silent", "--ignore-scripts", "--prefix", CACHE / executable, package)
    manifest = CACHE / executable / "node_modules" / package.rpartition("@")[0] / "package.json"
    VERSIONS[executable] = f"{executable} {json.loads(manifest.read_text())['version']}"
    return path


@functools.cache
def toolrun():
    """The checkout as it is now, installed as a user would have it."""
    return _into_venv("toolrun", "toolrun", "--reinstall-package", "toolrun", f"{CHECKOUT}[code,mcp]")


@functools.cache
def from_conda_forge(package):
    executable = CACHE / package / "bin" / package
    if not executable.exists():
        if not shutil.which("micromamba"):
            sys.exit(f"error: installing {package} needs micromamba on PATH")
        _run("micromamba", "create", "--quiet", "--yes", "-p", CACHE / package, "-c", "conda-forge", package)
    _note_version(package, executable, "--version")
    return executable


def _note_version(name, *command):
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    VERSIONS[name] = f"{name} {printed.split()[-1]}"


def _into_venv(name, executable, *requirement):
    folder = CACHE / name
    if not (folder / "bin/python").exists():
        _run("uv", "venv", "--quiet", "--clear", "--python", sys.executable, folder)
    _run("uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *requirement)
    return folder / "bin" / executable


def _run(*command):
    subprocess.run(command, check=True, stdout=sys.stderr)
