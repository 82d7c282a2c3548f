"""Answering requests.

A request is a line of JSON on stdin. The answer's fields are "started", "loaded", any number of "text",
perhaps "files" or "returned_none", and last "failure" and "private". Neighbours may share a message. The
failure is a verb and a cause, or null if all went well. A worker whose source files have changed sends only
the last two.

The messages share stdout with what the handler prints, since a command such as `ssh` or `docker run` passes
on no other pipe. Each is JSON and a NUL, cut into lines that start with the request's "mark".
"""

from __future__ import annotations

import gc
import json
import os
import signal
import sys
from contextlib import suppress

from toolrun.handlers.python.worker.failures import describe
from toolrun.handlers.python.worker.frameworks import held_function, innermost, is_called_whole, stand_ins
from toolrun.handlers.python.worker.loading import add_import_folder, load
from toolrun.handlers.python.worker.state import baseline, is_private, is_stale, restore, seen
from toolrun.handlers.python.worker.values import as_text, convert_fields, is_a

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

PIECE = 1 << 15  # characters of the result in one message
FRAME = 4000 if sys.platform == "linux" else 480  # a pipe takes this much in one piece, whoever else writes
NOT_LOADED = ("", "could not be loaded")
RAISED = ("failed with an exception", "")

event_loop: Any = None
looked_up: set[str] = set()  # the functions that have been asked for


def main() -> None:
    # A handler may read, close or redirect any of the standard descriptors, so the protocol has its own.
    requests, stdout, stderr = os.fdopen(os.dup(0), "rb"), os.dup(1), os.dup(2)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    add_import_folder(sys.argv.pop())
    pid, folder, ending = os.getpid(), os.getcwd(), False
    seen.update(sys.modules)
    gc.freeze()  # toolrun waits for this process to end, and need not wait for a sweep of these objects

    def send(**fields: Any) -> None:
        if os.getpid() != pid:  # the handler forked, and its child came back here
            os._exit(0)
        flush([*streams, sys.stdout, sys.stderr])
        message = json.dumps(fields).encode() + b"\0"
        for pipe in (stderr, stdout) if "loaded" in fields else (stdout,):
            os.set_blocking(pipe, True)  # a child, such as node, may have changed that
            for start in range(0, len(message), FRAME):
                os.write(pipe, mark + message[start : start + FRAME] + b"\n")

    def terminate(number: int, _frame: object) -> None:
        import io

        signal.signal(number, signal.SIG_DFL)
        gc.unfreeze()
        flush([each for each in gc.get_objects() if issubclass(type(each), io.IOBase)])
        if ending:  # stop waiting for a thread or an `atexit` function, and go on with the others
            raise SystemExit(1)
        os.kill(pid, number)

    def forget_terminate() -> None:  # a forked child would write the parent's buffers a second time
        if signal.getsignal(signal.SIGTERM) is terminate:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    signal.signal(signal.SIGTERM, terminate)
    os.register_at_fork(after_in_child=forget_terminate)
    for line in requests:
        request = json.loads(line)
        mark = request["mark"].encode()
        os.chdir(baseline.get("cwd", folder))  # another tool may have replaced the folder
        # New ones each time, because a handler may have closed or rewrapped the last.
        os.dup2(stdout, 1)
        os.dup2(stderr, 2)
        streams = [open(each, "w", 1, "utf-8", "backslashreplace", closefd=False) for each in (1, 2)]  # noqa: SIM115
        sys.stdout, sys.stderr = streams
        text, outcome = ("", {"failure": ("", "is out of date")}) if is_stale() else answer(request, send)
        last = max(len(text) - 1, 0) // PIECE * PIECE
        for start in range(0, last, PIECE):
            send(text=text[start : start + PIECE])
        send(text=text[last:], **outcome, private=is_private())
        if baseline:
            restore(baseline)
    ending = True


def flush(files: list[Any]) -> None:
    for file in files:
        with suppress(Exception):
            file.flush()


def answer(request: dict[str, Any], send: Callable[..., None]) -> tuple[str, dict[str, Any]]:
    """Make the call. Returns the text of its result or its error, and the fields that follow that."""
    if request["function"] not in looked_up:  # the first look may run code, and end the process
        looked_up.add(request["function"])
        send(started=True)
    failure = NOT_LOADED
    try:
        found = load(request)
        function = held_function(found, request["function"].rpartition(".")[2]) or found
        send(started=True, loaded=True)
        failure = "was not run", "its arguments do not fit the function's types"
        arguments = convert_fields(request["arguments"], innermost(function))
        failure = RAISED
        call = found if function is found or is_called_whole(found, arguments) else function
        value = finish(call(**{**stand_ins(function, arguments), **arguments}))
        if getattr(found, "response_format", None) == "content_and_artifact":
            value = value[0]  # the rest is not meant for a model
        failure = "", "ran, but its result cannot be written as JSON"
        paths = value if isinstance(value, (list, tuple)) else [value]
        if paths and all(is_a(type(path), "pathlib", "PurePath") for path in paths):
            return "", {"files": [os.path.abspath(path) for path in paths], "failure": None}
        return as_text(value), {"returned_none": value is None, "failure": None}
    except SystemExit as stop:
        text = "" if stop.code is None else f"sys.exit({stop.code!r})"
        failure = "failed", "it tried to exit"
    except BaseException as error:
        text = describe(error, with_frames=failure in (NOT_LOADED, RAISED))
    return text, {"started": True, "failure": failure}


def finish(value: Any) -> Any:
    """Await a coroutine, and run a generator to its end."""
    global event_loop
    if hasattr(type(value), "__await__"):
        import asyncio

        # One loop for all calls: a client that a module keeps is tied to the loop that first used it.
        event_loop = event_loop or asyncio.new_event_loop()
        asyncio.set_event_loop(event_loop)
        value = event_loop.run_until_complete(value)
    return list(value) if hasattr(type(value), "__next__") else value
