"""Turning a file into something that a model can read."""

import os
from binascii import b2a_base64
from collections.abc import Callable, Iterable

from toolrun.core.errors import UsageError
from toolrun.core.limits import MAX_INPUT_BYTES, MB
from toolrun.core.messages import Attachment, Message

_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"%PDF-": "application/pdf",
}


def compose(parts: Iterable[str | Attachment]) -> Message | None:
    """One user message, or None if the parts hold nothing."""
    parts = list(parts)
    text = "\n\n".join(part for part in parts if isinstance(part, str) and part.strip())
    files = tuple(part for part in parts if isinstance(part, Attachment))
    return Message("user", text, files) if text or files else None


def load(path: str, opener: Callable[[str, int], int] | None = None) -> Attachment | str:
    """An image or a PDF, or a text file's content under its name."""
    try:
        with open(os.path.expanduser(path), "rb", opener=opener) as file:
            return from_bytes(path, file.read(MAX_INPUT_BYTES + 1))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def from_bytes(name: str, data: bytes) -> Attachment | str:
    content = media_or_text(name, data)
    return f'<file name="{name}">\n{content}\n</file>' if isinstance(content, str) else content


def media_or_text(name: str, data: bytes) -> Attachment | str:
    if len(data) > MAX_INPUT_BYTES:
        raise UsageError(f"{name} is larger than the limit of {MAX_INPUT_BYTES // MB} MB")
    if media_type := _media_type(data):
        return Attachment(os.path.basename(name), media_type, b2a_base64(data, newline=False).decode())
    if b"\0" in data:
        raise UsageError(
            f"{name} is not UTF-8 text, a PDF or an image (PNG, JPEG, GIF, WebP)",
            "convert it to one of those; if it is UTF-16 text, save it as UTF-8",
        )
    # A log or a diff with one stray byte is still worth reading, and the escape loses nothing.
    return data.decode("utf-8-sig", "backslashreplace")


def _media_type(data: bytes) -> str | None:
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "image/webp"
    return next((kind for signature, kind in _SIGNATURES.items() if data.startswith(signature)), None)
