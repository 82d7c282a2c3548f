"""Reading a Python worker's answer to one call. worker/serving.py describes the messages."""

import json
import os
from collections.abc import Callable
from functools import partial

from toolrun.core.messages import JsonObject
from toolrun.handlers.job import Job


class WorkerReply:
    """The result's text comes in pieces, so it is never held whole."""

    def __init__(self, job: Job, on_start: Callable[[], None]) -> None:
        self.fields: JsonObject = {}
        self.mark = f"\x1e{os.urandom(8).hex()}"  # nothing that a handler prints can pass for a message
        self.printed = job.printed(live=False), job.printed(live=False)  # by the function, not its import
        note = partial(_note, self.fields, job, on_start)  # no method, so that nothing refers back to this
        self.feed_stdout, self.feed_stderr = (
            _Pipe(self.mark.encode(), note, job.stderr.feed, printed.feed).feed for printed in self.printed
        )

    def ended(self) -> bool:
        return "failure" in self.fields


def _note(fields: JsonObject, job: Job, on_start: Callable[[], None], message: JsonObject) -> None:
    if not fields:
        on_start()
    if text := message.pop("text", ""):
        job.result.write(text)
    fields |= message


class _Pipe:
    """Tells the messages in one of a worker's pipes from what is printed around them."""

    def __init__(
        self,
        mark: bytes,
        on_message: Callable[[JsonObject], None],
        on_printed: Callable[[bytes], None],
        on_printed_by_function: Callable[[bytes], None],
    ) -> None:
        self._mark, self._on_message = mark, on_message
        self._readers, self._function_reader = [on_printed], on_printed_by_function
        self._unread = self._message = b""

    def feed(self, data: bytes) -> None:
        data, done = self._unread + data, 0
        while (start := data.find(self._mark, done)) >= 0 and (end := data.find(b"\n", start)) >= 0:
            self._print(data[done:start])
            self._add_frame(data[start + len(self._mark) : end])
            done = end + 1
        if start < 0:  # it may still end with the first half of a mark
            start = data.rfind(self._mark[:1], done)
            start = start if start >= 0 and self._mark.startswith(data[start:]) else len(data)
        self._print(data[done:start])
        self._unread = data[start:]

    def _print(self, data: bytes) -> None:
        for read in self._readers if data else ():
            read(data)

    def _add_frame(self, frame: bytes) -> None:
        self._message += frame
        if frame.endswith(b"\0"):
            message, self._message = json.loads(self._message[:-1].decode()), b""
            if "loaded" in message:
                self._readers[1:] = [self._function_reader]
            self._on_message(message)
