"""How much a model can read, and how large a request is by its measure."""

from collections.abc import Iterable
from typing import NamedTuple

from toolrun.core.limits import MB
from toolrun.core.messages import Attachment

BYTES_PER_TOKEN = 4.0  # of ordinary text
FULL = 0.85  # of a window; the rest is for the reply
MOST_FILE_BYTES = 8 * MB  # servers limit a request's bytes too
_TOKENS_PER_IMAGE = 1600  # servers scale images down to about this
_PDF_BYTES_PER_TOKEN = 50
_SMALLEST_SAMPLE = 4000  # bytes; in less, a chat template's own tokens would skew the ratio


class Size(NamedTuple):
    """Of a request. `text` is the bytes of all but its images and PDFs."""

    text: int = 0
    file_bytes: int = 0
    file_tokens: int = 0

    def with_files(self, files: Iterable[Attachment]) -> "Size":
        """After these have moved from `text` to the other two."""
        text, file_bytes, file_tokens = self
        for file in files:
            by_length = 0 if file.media_type.startswith("image/") else len(file.data) // _PDF_BYTES_PER_TOKEN
            text, file_bytes = text - len(file.data), file_bytes + len(file.data)
            file_tokens += max(_TOKENS_PER_IMAGE, by_length)
        return Size(text, file_bytes, file_tokens)


class Capacity:
    """What an endpoint's answers have shown of one model's window, in tokens."""

    def __init__(self) -> None:
        self.learnt: int | None = None
        self.largest_accepted = 0
        self.bytes_per_token = BYTES_PER_TOKEN
        self.counts_cached: bool | None = None  # whether its input tokens include the cached ones
        self._doubted = 0  # the latest request that was refused for no clear reason

    def tokens(self, size: Size) -> int:
        return round(size.text / self.bytes_per_token) + size.file_tokens

    def calibrate(self, size: Size, counted: int | None) -> None:
        """The server has counted so many tokens in a request of this size."""
        if counted and size.text >= _SMALLEST_SAMPLE and not size.file_tokens and counted <= size.text:
            self.bytes_per_token = min(size.text / counted, BYTES_PER_TOKEN)

    def accepted(self, size: Size, counted: int | None) -> None:
        self.calibrate(size, counted)
        self.largest_accepted = max(self.largest_accepted, self.tokens(size))

    def window_under(self, refused: int, named: int | None = None) -> int:
        """The best guess at the window, after a request of so many tokens. The refusal may have named one."""
        accepted = self.largest_accepted
        if named and accepted * FULL <= named <= refused:
            return named
        return (refused + accepted) // 2 if accepted < refused else refused * 3 // 4

    def is_refused_again(self, tokens: int) -> bool:
        """Note a refusal that size may not explain. Whether one came before, and nothing has disproved it."""
        earlier, self._doubted = self._doubted, tokens
        return earlier > self.largest_accepted
