"""llama.cpp's server on loopback, for the length of a run."""

import io
import os
import re
import socket
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import IO, NamedTuple

from toolrun.core import urls
from toolrun.core.errors import EndpointError, HandlerFailed, UsageError
from toolrun.core.spelling import option
from toolrun.model.local import cache, llama
from toolrun.model.local.cache import Reporter
from toolrun.model.local.hub import HubModel
from toolrun.process.supervisor import Supervisor

DEFAULT_MODEL = "Qwen/Qwen3-4B-GGUF:Q4_K_M"
_DEFAULT_CONTEXT = "16384"  # tokens; all that the model can take would need 6 GB more than its weights
_PROGRESS_INTERVAL = 3  # seconds
# The switch has had three names. An unknown flag stops llama-server, and an unknown variable does not.
_NO_UI = {"LLAMA_ARG_UI": "0", "LLAMA_ARG_WEBUI": "0", "LLAMA_ARG_NO_WEBUI": "1"}


class LocalServer(NamedTuple):
    base_url: str
    key: str  # so that other users of the machine cannot use it
    model: str


@contextmanager
def serve(model: str, reporter: Reporter) -> Iterator[LocalServer]:
    """`model` is a GGUF file, a repository on the hub, or "default"."""
    env = llama.environment() | _NO_UI
    if model == "default" and not os.path.isfile(model):
        model, env = DEFAULT_MODEL, {"LLAMA_ARG_CTX_SIZE": _DEFAULT_CONTEXT} | env
    program, paths = _obtain(_source(model), reporter)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    key = os.urandom(16).hex()
    reporter.inform(f"starting llama-server with {model}")
    command = [program, "-m", str(paths["model"]), "--host", "127.0.0.1", "--port", str(port), "--jinja"]
    command += ["--mmproj", str(paths["projector"])] if "projector" in paths else []
    with closing(Supervisor()) as supervisor:
        try:
            process = supervisor.start(command, env | {"LLAMA_API_KEY": key}, None)
        except HandlerFailed as error:
            raise UsageError(f"llama-server {error}", llama.BY_HAND) from None
        _await_health(process, port, reporter.inform)
        yield LocalServer(f"http://127.0.0.1:{port}/v1", key, os.path.basename(model))


def _source(model: str) -> Path | HubModel:
    if os.path.isfile(path := os.path.expanduser(model)):
        return Path(os.path.abspath(path))
    repository = model.partition(":")[0]
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", model) and not repository.lower().endswith(".gguf"):
        return HubModel(model)
    raise UsageError(
        f"{option('local')}: there is no file {model}",
        'name a GGUF file, a Hugging Face repository as owner/name, or "default"',
    )


def _obtain(source: Path | HubModel, reporter: Reporter) -> tuple[str, dict[str, Path]]:
    """The program and the model's files. What is missing is announced, and then fetched."""
    program, paths = llama.find(), source.cached() if isinstance(source, HubModel) else {"model": source}
    wanted = source if isinstance(source, HubModel) and not paths else None
    plans = []
    if not program:
        llama.require_installer()
        plans.append(f"llama.cpp from {urls.shown(llama.channel())}, as there is no llama-server on PATH")
    if wanted:
        plans.append(f"{wanted.name} from {urls.shown(wanted.endpoint)} and the file servers that it names")
    if plans:
        reporter.announce("\n  ".join([f"toolrun will download, once, into {cache.folder()}:", *plans]))
    found = wanted.find() if wanted else {}  # first, so that a mistyped name costs no download
    program = program or llama.install(reporter)
    return program, wanted.fetch(found, reporter) if wanted else paths


def _await_health(process: "subprocess.Popen[bytes]", port: int, progress: Callable[[str], None]) -> None:
    """There is no deadline, because a large model may take minutes to load."""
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
