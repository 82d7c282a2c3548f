"""`--local`: llama.cpp's server on loopback, for the length of a run."""

import io
import os
import re
import shutil
import socket
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from typing import IO, NamedTuple

from toolrun.core.errors import EndpointError, HandlerFailed, UsageError
from toolrun.core.spelling import option
from toolrun.process.supervisor import Supervisor

_PROGRESS_INTERVAL = 3  # seconds
_INSTALL = "install llama.cpp: `brew install llama.cpp`, or `conda install -c conda-forge llama.cpp`"


class LocalServer(NamedTuple):
    base_url: str
    key: str  # so that other users of the machine cannot use it


@contextmanager
def serve(model: str, progress: Callable[[str], None]) -> Iterator[LocalServer]:
    source = _source(model)
    if not (program := shutil.which("llama-server")):
        raise UsageError(f"{option('local')} needs llama-server, which is not on PATH", _INSTALL)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    key = os.urandom(16).hex()
    progress(f"starting llama-server with {model}")
    command = [program, *source, "--host", "127.0.0.1", "--port", str(port), "--jinja", "--no-webui"]
    with closing(Supervisor()) as supervisor:
        try:
            process = supervisor.start(command, {**os.environ, "LLAMA_API_KEY": key}, None)
        except HandlerFailed as error:
            raise UsageError(f"llama-server {error}", _INSTALL) from None
        _await_health(process, port, progress)
        yield LocalServer(f"http://127.0.0.1:{port}/v1", key)


def _source(model: str) -> list[str]:
    if os.path.isfile(path := os.path.expanduser(model)):
        return ["-m", os.path.abspath(path)]
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", model) and not model.lower().endswith(".gguf"):
        return ["-hf", model]
    raise UsageError(
        f"{option('local')}: there is no file {model}",
        "name a GGUF file, or a Hugging Face repository as owner/name",
    )


def _await_health(process: "subprocess.Popen[bytes]", port: int, progress: Callable[[str], None]) -> None:
    """There is no deadline, because the first start may download gigabytes."""
    log: deque[str] = deque(maxlen=8)
    readers = [
        threading.Thread(target=log.extend, args=(_lines(pipe),), daemon=True)
        for pipe in (process.stdout, process.stderr)
        if pipe
    ]
    for reader in readers:
        reader.start()
    began = reported = time.monotonic()
    while not _healthy(port):
        if process.poll() is not None:
            for reader in readers:
                reader.join(1)
            ending = "".join(f"\n  {line}" for line in log.copy())
            raise EndpointError(
                f"llama-server ended with status {process.returncode} before it was ready:{ending}"
            )
        if (now := time.monotonic()) - reported > _PROGRESS_INTERVAL:
            reported = now
            progress(f"waiting for llama-server ({now - began:.0f} s): {log[-1][:100] if log else ''}")
        time.sleep(0.05)


def _lines(pipe: IO[bytes]) -> Iterator[str]:
    return filter(None, map(str.strip, io.TextIOWrapper(pipe, errors="replace")))


def _healthy(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=2)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()
