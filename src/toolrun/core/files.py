"""Reading a text file, and writing any file so that it is whole or absent, however the writing ends."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from toolrun.core.errors import UsageError
from toolrun.core.limits import MAX_INPUT_BYTES, MB


def read_text(path: str) -> str:
    """Raises UsageError."""
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as file:
            text = file.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if len(text) > MAX_INPUT_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_INPUT_BYTES // MB} MB")
    return text


def create(path: str, data: bytes, mode: int = 0o666) -> None:
    """Write a new file. Raises FileExistsError if the name is taken, be it by a broken link."""
    with _staged(path, data, mode) as staged:
        try:
            os.link(staged, path)
        except FileExistsError:
            raise
        except OSError:  # a file system with no hard links, such as FAT or a virtual machine's share
            if os.path.lexists(path):
                raise FileExistsError(path) from None
            os.rename(staged, path)


def replace(path: str, data: bytes | Iterable[bytes], mode: int = 0o666) -> None:
    """Write a file in place of any that is there. A link keeps pointing at it."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
        with open(path, "wb") as stream:
            stream.writelines(_pieces(data))
        return
    with _staged(path := os.path.realpath(path), data, mode) as staged:
        os.replace(staged, path)


@contextmanager
def _staged(path: str, data: bytes | Iterable[bytes], mode: int) -> Iterator[str]:
    """A hidden file beside `path` that holds the data."""
    folder = os.path.dirname(path) or os.curdir
    staged = os.path.join(folder, f".toolrun-{os.urandom(6).hex()}.tmp")
    try:
        os.makedirs(folder, exist_ok=True)
        with open(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.writelines(_pieces(data))
        yield staged
    except OSError as error:
        error.filename = path
        raise
    finally:
        with suppress(OSError):
            os.unlink(staged)


def _pieces(data: bytes | Iterable[bytes]) -> Iterable[bytes]:
    return [data] if isinstance(data, bytes) else data
