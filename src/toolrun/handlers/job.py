"""One call on its way through a handler, and the text that the model gets for it."""

import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from toolrun.core import attachments
from toolrun.core.cancel import Cancel
from toolrun.core.errors import HandlerFailed, UsageError
from toolrun.core.limits import MAX_INPUT_BYTES, MB
from toolrun.core.messages import Attachment, JsonObject, Reason, Result
from toolrun.core.secrets import Secrets
from toolrun.core.spool import Spool
from toolrun.core.tool import KindSettings, Tool
from toolrun.process.capture import Capture, LiveOutput

Settings = TypeVar("Settings", bound=KindSettings)


class Caller(Protocol):
    """The run that a call belongs to, as its handler may use it."""

    def show(self, text: str) -> None:
        """Pass on some of the call's live output."""

    def new_spool(self) -> Spool | None:
        """A place for output that is too long for the result, if anybody could read it there."""

    def converse(self) -> str:
        """Run the call's agent in a conversation of its own, and give its answer. Raises HandlerFailed."""

    def callees(self) -> list[Tool]:
        """The tools that this one may call."""

    def call(self, calls: Sequence[tuple[str, JsonObject]]) -> list[Result]:
        """Call other tools by name, as if one reply of a model did. Raises HandlerFailed if it is stopped."""


class Job:
    """One call in a handler's hands: what it is to do, and the output that it has given so far."""

    def __init__(
        self,
        tool: Tool,
        arguments: JsonObject,
        secrets: Secrets,
        caller: Caller | None,
        exact: bool = False,
    ) -> None:
        assert tool.handler
        self.tool, self.name = tool, tool.name
        self.spec = spec = tool.handler
        self.arguments = arguments
        self.caller = caller
        self.cancel = Cancel()
        self.deadline = time.monotonic() + spec.timeout
        self.live = LiveOutput(caller.show if caller else None)
        self._secrets = secrets
        self._exact = exact
        self.structured: Any = None  # the result as a JSON value, where its text is not simply that
        self._new_spool = caller.new_spool if caller else lambda: None
        self._attachments: list[Attachment] = []
        self._captures: list[Capture] = []
        self.result = Capture(secrets, spec.max_output, new_spool=self._new_spool)  # data, which stays exact
        self.stderr = self.printed(live=True)

    def settings(self, kind: type[Settings]) -> Settings:
        assert isinstance(self.spec.settings, kind)
        return self.spec.settings

    def printed(self, *, live: bool) -> Capture:
        """A new capture for a stream that the handler prints to."""
        show = self.live.add if live else None
        capture = Capture(
            self._secrets, self.spec.max_output, show, render=not self._exact, new_spool=self._new_spool
        )
        self._captures.append(capture)
        return capture

    def drop_stderr(self) -> None:
        self.stderr.finish()
        self.stderr = self.printed(live=False)

    def stopped(self) -> HandlerFailed:
        """The failure of a call that was cancelled or ran out of time."""
        if self.cancel.cancelled:
            return HandlerFailed("was cancelled", reason=Reason.INTERRUPTED)
        return HandlerFailed(
            f"timed out after {self.spec.timeout:g} s and was stopped", reason=Reason.TIMED_OUT
        )

    def add(self, part: Attachment | str) -> None:
        """Add one part of a result that has several, on a line of its own."""
        if isinstance(part, Attachment):
            if sum(len(each.data) for each in (*self._attachments, part)) * 3 // 4 > MAX_INPUT_BYTES + 2:
                raise HandlerFailed(f"returned more than the limit of {MAX_INPUT_BYTES // MB} MB of files")
            self._attachments.append(part._replace(name=self._secrets.mask(part.name)))
            part = f"[attached: {part.name}]"
        self.result.write(f"\n{part}" if self.result.length else part)

    def add_files(self, paths: Iterable[str], opener: Callable[[str, int], int] | None = None) -> None:
        for path in paths:
            path = os.path.join(self.spec.cwd or "", os.path.expanduser(path))
            if not os.path.isfile(path):  # opening a named pipe would wait for ever
                raise HandlerFailed(f"returned the path {path[:500]!r}, which is not a file")
            try:
                self.add(attachments.load(path, opener))
            except UsageError as error:
                raise HandlerFailed(f"returned a file that cannot be sent: {error.message}") from None

    def finish(self, failure: HandlerFailed | None = None) -> Result:
        """The call's result, as yet without its id."""
        for capture in (self.result, *self._captures):
            capture.finish()
        self.live.flush()
        limit, length = self.spec.max_output, self.result.length + self.stderr.length
        if length > limit:  # it is incomplete anyway, and is about to be copied twice
            limit = min(limit, MAX_INPUT_BYTES // 4)
        # Each stream may use what the other leaves, so a flood on one cannot push the other out.
        stderr_limit = min(self.stderr.length, max(limit // 2, limit - self.result.length))
        pieces = self.result.pieces(limit - stderr_limit)
        if self.stderr.length:
            label = "\nstderr:\n" if pieces and not pieces[-1].endswith("\n") else "stderr:\n"
            pieces += [label, *self.stderr.pieces(stderr_limit)]
        text = output = "".join(pieces)
        if failure:
            text = "\n".join(filter(None, [self._secrets.mask(f"{self.name} {failure}"), output]))
        if length > limit:
            text = f"[incomplete: only the start and the end of {length:,} characters are shown]\n{text}"
        if not text or text.isspace():  # providers refuse an empty result
            text = "(no output)" if self.spec.read_only else "success"
        result = Result("", "ok", text, tuple(self._attachments), output=output, truncated=length > limit)
        result = result._replace(whole=self._whole()) if result.truncated else result
        if self._exact and self.structured is not None:
            result = result._replace(structured=self._secrets.mask(json.dumps(self.structured)))
        if not failure:
            return result
        cause = self._secrets.mask(failure.cause)
        return result._replace(status=failure.reason.status, reason=failure.reason, cause=cause)

    def _whole(self) -> Spool | None:
        if (whole := self.result.whole()) and self.stderr.length and (errors := self.stderr.whole()):
            whole.write(b"\nstderr:\n")
            for chunk in errors.chunks():
                whole.write(chunk)
            whole.is_whole &= errors.is_whole
        return whole
