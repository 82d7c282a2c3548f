"""One call on its way through a handler, and the text that the model gets for it."""

import os
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from toolrun.core import attachments
from toolrun.core.cancel import Cancel
from toolrun.core.errors import HandlerFailed, UsageError
from toolrun.core.limits import MAX_INPUT_BYTES, MB
from toolrun.core.messages import Attachment, JsonObject
from toolrun.core.secrets import Secrets
from toolrun.core.tool import HandlerSpec, Tool
from toolrun.process.capture import Capture, LiveOutput


class Handler(Protocol):
    """One kind of handler. `run` is called from many threads at once."""

    def run(self, job: "Job") -> None:
        """Write the result to `job.result`, or raise HandlerFailed."""

    def close(self) -> None:
        """Tell whatever was kept between calls to end. The supervisor waits for it."""


class Output(NamedTuple):
    text: str  # masked, cut and never empty
    is_error: bool = False
    attachments: tuple[Attachment, ...] = ()
    truncated: bool = False
    withheld: tuple[str, ...] = ()  # after a failure: the secret variables that the handler may have missed
    own: str | None = None  # the part of `text` that the handler wrote


class Job:
    def __init__(
        self,
        tool: Tool,
        spec: HandlerSpec,
        arguments: JsonObject,
        secrets: Secrets,
        on_output: Callable[[str], None] | None,
        exact: bool = False,
    ) -> None:
        self.tool = tool
        self.spec = spec
        self.arguments = arguments
        self.cancel = Cancel()
        self.deadline = time.monotonic() + spec.timeout
        self.live = LiveOutput(on_output)
        self._secrets = secrets
        self._exact = exact
        self._attachments: list[Attachment] = []
        self.result = Capture(secrets, spec.max_output)  # what is returned is data, and stays exact
        self.stderr = self.printed(live=True)

    def printed(self, *, live: bool) -> Capture:
        """A new capture for a stream that the handler prints to."""
        show = self.live.add if live else None
        return Capture(self._secrets, self.spec.max_output, show, render=not self._exact)

    def drop_stderr(self) -> None:
        self.stderr.finish()
        self.stderr = self.printed(live=False)

    def stopped(self) -> HandlerFailed:
        """The failure of a call that was cancelled or ran out of time."""
        if self.cancel.cancelled:
            return HandlerFailed("was cancelled")
        return HandlerFailed(f"timed out after {self.spec.timeout:g} s and was stopped")

    def add(self, part: Attachment | str) -> None:
        """Add one part of a result that has several, on a line of its own."""
        if isinstance(part, Attachment):
            if sum(len(each.data) for each in (*self._attachments, part)) * 3 // 4 > MAX_INPUT_BYTES + 2:
                raise HandlerFailed(f"returned more than the limit of {MAX_INPUT_BYTES // MB} MB of files")
            self._attachments.append(part._replace(name=self._secrets.mask(part.name)))
            part = f"[attached: {part.name}]"
        self.result.write(f"\n{part}" if self.result.length else part)

    def add_files(self, paths: Iterable[str]) -> None:
        for path in paths:
            path = os.path.join(self.spec.cwd or "", os.path.expanduser(path))
            if not os.path.isfile(path):  # opening a named pipe would wait for ever
                raise HandlerFailed(f"returned the path {path[:500]!r}, which is not a file")
            try:
                self.add(attachments.load(path))
            except UsageError as error:
                raise HandlerFailed(f"returned a file that cannot be sent: {error.message}") from None

    def output(self, failure: str | None = None) -> Output:
        self.result.finish()
        self.stderr.finish()
        self.live.flush()
        limit, length = self.spec.max_output, self.result.length + self.stderr.length
        # Each stream may use what the other leaves, so a flood on one cannot push the other out.
        stderr_limit = min(self.stderr.length, max(limit // 2, limit - self.result.length))
        pieces = self.result.pieces(limit - stderr_limit)
        if self.stderr.length:
            label = "\nstderr:\n" if pieces and not pieces[-1].endswith("\n") else "stderr:\n"
            pieces += [label, *self.stderr.pieces(stderr_limit)]
        own = "".join(pieces)
        pieces = [own] if own else []
        if failure:
            heading = self._secrets.mask(f"{self.tool.name} {failure}")
            pieces.insert(0, f"{heading}\n" if pieces else heading)
        if length > limit:
            pieces.insert(0, f"[incomplete: only the start and the end of {length:,} characters are shown]\n")
        text = "".join(pieces)
        if not text or text.isspace():  # providers refuse an empty result
            text = "(no output)" if self.spec.read_only else "success"
        return Output(text, failure is not None, tuple(self._attachments), length > limit, own=own)
