"""A response as a call's result, in bounded memory however long it is."""

import codecs
import json
import mimetypes
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

import httpx

from toolrun.core import attachments
from toolrun.core.errors import HandlerFailed, UsageError
from toolrun.core.limits import MAX_INPUT_BYTES, MB
from toolrun.core.messages import Attachment
from toolrun.handlers.http.styles import as_text

if TYPE_CHECKING:
    from jmespath.parser import ParsedResult

_PIECE = 1 << 16
_SAMPLE = 1024  # bytes, from which text is told from a file
_TOO_LARGE = f"is larger than the limit of {MAX_INPUT_BYTES // MB} MB"


def body_parts(response: httpx.Response, selector: "ParsedResult | None") -> Iterator[str | Attachment]:
    """The body as pieces of text, or as one attachment. There are none for an empty body."""
    chunks = _decompressed(response)
    if not (start := _read(chunks, _SAMPLE)):
        return
    decode = _decoder(response)
    media_type = response.headers.get("content-type", "").partition(";")[0] or "an unknown type"
    sample = b"".join(start)[:_SAMPLE]
    try:
        is_text = isinstance(attachments.media_or_text("", sample), str)
    except UsageError:
        if not (response.charset_encoding or "").lower().startswith(("utf-16", "utf-32")):
            yield f"[left out: a response of {media_type}, which cannot be sent to a model]"
            return
        is_text = True
    if selector or not is_text:
        start += _read(chunks, MAX_INPUT_BYTES)
    is_whole = sum(map(len, start)) <= MAX_INPUT_BYTES
    if not is_text:
        name = "response" + (mimetypes.guess_extension(media_type) or "")
        yield (
            attachments.media_or_text(name, b"".join(start))
            if is_whole
            else f"[left out: {name} {_TOO_LARGE}]"
        )
    elif selector and is_whole:
        yield from _selected(decode(b"".join(start), True), selector)
    else:
        if selector:
            yield f"[select was not applied: the response {_TOO_LARGE}]\n"
        yield from (decode(chunk, False) for chunk in chain(start, chunks))
        yield decode(b"", True)


def _selected(text: str, selector: "ParsedResult") -> Iterator[str]:
    """The request has had its effect, so a response that does not fit is given whole and is no failure."""
    try:
        yield as_text(selector.search(json.loads(text)))
    except json.JSONDecodeError:
        yield from ("[select was not applied: the response is not JSON]\n", text)
    except (ValueError, TypeError, RecursionError) as error:  # jmespath's own are ValueErrors
        yield from (f"[select was not applied: {str(error)[:200]}]\n", text)


def _read(chunks: Iterator[bytes], size: int) -> list[bytes]:
    """The next chunks, until they hold more than `size` bytes."""
    taken = []
    while size >= 0 and (chunk := next(chunks, b"")):
        taken.append(chunk)
        size -= len(chunk)
    return taken


def _decoder(response: httpx.Response) -> Callable[[bytes, bool], str]:
    name = response.charset_encoding or "utf-8"
    try:
        "".encode(name)  # refuses the codecs that are not for text
    except (LookupError, ValueError):
        name = "utf-8"
    is_utf8 = codecs.lookup(name).name == "utf-8"
    return codecs.getincrementaldecoder("utf-8-sig" if is_utf8 else name)("replace").decode


def _decompressed(response: httpx.Response) -> Iterator[bytes]:
    """Chunks that are never empty. httpx would inflate each at once, to a thousand times its size."""
    coding = response.headers.get("content-encoding", "").strip().lower()
    if coding in ("br", "zstd", "compress"):
        raise HandlerFailed(
            f"the response is compressed with {coding}, and toolrun reads gzip", verb="failed"
        )
    chunks = filter(None, response.iter_raw())
    return filter(None, _inflated(chunks)) if coding in ("gzip", "x-gzip", "deflate") else chunks


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    stream = None
    for data in chunks:
        while data:
            if not stream or stream.eof:  # gzip may have several members
                stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
            yield stream.decompress(data, _PIECE)
            data = stream.unused_data if stream.eof else stream.unconsumed_tail
    if stream and not stream.eof:
        yield stream.flush()
        if not stream.eof:
            raise zlib.error("it ends too early")
