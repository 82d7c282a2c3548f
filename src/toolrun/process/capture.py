"""Keeping a handler's output: masked as it arrives, and in bounded memory however much there is."""

import codecs
import re
import time
from collections import deque
from collections.abc import Callable, Iterable

from toolrun.core.secrets import Secrets
from toolrun.core.spool import Spool
from toolrun.process.redraws import ESCAPE, Redraws, unfinished_escape

LIVE_INTERVAL = 0.05  # seconds between two pieces of live output
LIVE_CHARACTERS = 8_000  # the most in one piece; when more has arrived, the latest is shown
_MOST_UNDECIDED = 1 << 16


class Capture:
    """The start and the end of one stream, `limit` characters in all.

    With `render`, that is of what a terminal would be left showing. `on_text` gets the redraws too.
    `new_spool` gives a place for all of the stream, once it has outgrown the limit.
    """

    def __init__(
        self,
        secrets: Secrets,
        limit: int,
        on_text: Callable[[str], None] | None = None,
        *,
        render: bool = False,
        new_spool: Callable[[], Spool | None] = lambda: None,
    ) -> None:
        self.length = 0  # of the whole stream
        self._secrets = secrets
        self._on_text = on_text
        self._undecoded = b""  # the first bytes of a character
        self._undecided = ""  # may be the first half of a secret
        self._render = render
        self._redraws: Redraws | None = None  # made for the first text, since most streams stay empty
        self._undecided_rendered = ""
        self._head: list[str] = []
        self._head_room = limit - limit // 2
        self._tail: deque[str] = deque()
        self._tail_room = limit // 2
        self._limit, self._new_spool = limit, new_spool
        self._spool: Spool | None = None

    def feed(self, data: bytes) -> None:
        text, used = codecs.utf_8_decode(data := self._undecoded + data, "replace", False)
        self._undecoded = data[used:]
        masked, self._undecided = _mask_piece(self._secrets, self._undecided + text)
        self._pass_on(masked)

    def write(self, text: str) -> None:
        self.feed(text.encode(errors="replace"))  # a lone surrogate could be neither sent nor printed

    def finish(self) -> None:
        if rest := self._undecided + self._undecoded.decode(errors="replace"):
            self._undecided, self._undecoded = "", b""
            self._pass_on(_mask(self._secrets, rest))
        self._render = False
        if self._redraws:
            self._redraws.finish()
            rest, self._undecided_rendered = self._undecided_rendered, ""
            self._keep(self._secrets.mask(rest))
            self._redraws = None  # it refers back to this, which would keep the output until a collection

    def pieces(self, limit: int) -> list[str]:
        """The stream, cut in the middle to `limit` characters. Left in pieces so that it is copied once."""
        kept = [*self._head, *self._tail]
        if self.length <= limit:
            return kept
        start = _take(kept, limit - limit // 2, lambda piece, count: piece[:count])
        end = _take(reversed(kept), limit // 2, lambda piece, count: piece[-count:])
        return [*start, f"\n[... {self.length - limit:,} characters left out ...]\n", *reversed(end)]

    def whole(self) -> Spool | None:
        """All of the stream, if there is a place for it."""
        if not self._spool and self.length <= self._limit and (spool := self._new_spool()):
            self._spool = spool
            spool.write("".join([*self._head, *self._tail]).encode(errors="replace"))
        return self._spool

    def _pass_on(self, text: str) -> None:
        if text and self._on_text:
            self._on_text(text)
        if self._render and not self._redraws:
            self._redraws = Redraws(self._keep_rendered)
        (self._redraws.write if self._redraws else self._keep)(text)

    def _keep_rendered(self, text: str) -> None:
        if self._redraws and self._redraws.altered:  # redraws can put a secret together
            text, self._undecided_rendered = self._secrets.mask_piece(self._undecided_rendered + text)
        self._keep(text)

    def _keep(self, text: str) -> None:
        if not text:
            return
        if self.length + len(text) > self._limit and (spool := self.whole()) and spool.is_whole:
            spool.write(text.encode(errors="replace"))
        self.length += len(text)
        if self._head_room:
            self._head.append(text[: self._head_room])
            text = text[self._head_room :]
            self._head_room -= len(self._head[-1])
        if text:
            self._tail.append(text)
            self._tail_room -= len(text)
            while self._tail and self._tail_room + len(self._tail[0]) <= 0:
                self._tail_room += len(self._tail.popleft())


def _mask(secrets: Secrets, text: str) -> str:
    """Also masks a secret that escape sequences split. Its line then loses them."""

    def mask_line(line: re.Match[str]) -> str:
        plain = re.sub(ESCAPE, "", line[0])
        return line[0] if (masked := secrets.mask(plain)) == plain else masked

    text = secrets.mask(text)
    if "\x1b" in text and secrets.mask(plain := re.sub(ESCAPE, "", text)) != plain:
        return re.sub(r"[^\r\n]+", mask_line, text)
    return text


def _mask_piece(secrets: Secrets, text: str) -> tuple[str, str]:
    """`Secrets.mask_piece`, looking through escape sequences and never ending inside one."""
    if "\x1b" not in text:
        return secrets.mask_piece(text)
    end = unfinished_escape(text)
    plain = re.sub(ESCAPE, "", text[:end])
    undecided = secrets.mask_piece(plain)[1]
    stop, wanted = end, len(undecided)
    for escape in reversed(list(re.compile(ESCAPE).finditer(text, 0, end)) if wanted else []):
        if stop - escape.end() >= wanted:
            break
        stop, wanted = escape.start(), wanted - (stop - escape.end())
    stop -= wanted
    held = text[stop:] if end - stop < _MOST_UNDECIDED else undecided + text[end:]
    return _mask(secrets, text[:stop]), held


def _take(pieces: Iterable[str], count: int, trim: Callable[[str, int], str]) -> list[str]:
    taken = []
    for piece in pieces:
        if count <= 0:
            break
        taken.append(trim(piece, count))
        count -= len(piece)
    return taken


class LiveOutput:
    """Passes output on at a pace that a terminal or a log can follow."""

    def __init__(self, show: Callable[[str], None] | None) -> None:
        self._show = show
        self._pending = ""
        self._next = 0.0

    @property
    def due(self) -> float:
        """When `flush` should next be called, by the monotonic clock."""
        return self._next if self._pending else float("inf")

    def add(self, text: str) -> None:
        if self._show:
            self._pending = (self._pending + text)[-LIVE_CHARACTERS:]

    def flush(self) -> None:
        if self._show and self._pending:
            text, self._pending = self._pending, ""
            self._next = time.monotonic() + LIVE_INTERVAL
            self._show(text)
