"""Opening a file that a model has named, to send it away."""

import os
from pathlib import Path
from typing import BinaryIO, NamedTuple

from toolrun.core.limits import MB
from toolrun.core.secrets import Secrets


class Upload(NamedTuple):
    name: str
    file: BinaryIO


def open_upload(path: str, cwd: str | None, secrets: Secrets) -> Upload:
    """Raises OSError, or ValueError with the reason why this file stays here."""
    folder = os.path.realpath(cwd or os.curdir)
    real = Path(os.path.realpath(os.path.join(folder, os.path.expanduser(path))))
    if not real.is_relative_to(folder):
        raise ValueError("it is outside the working folder")
    if any(part.startswith(".") for part in real.relative_to(folder).parts):
        raise ValueError("it is hidden, or in a hidden folder")
    if not real.is_file():  # opening a named pipe would wait for ever
        raise ValueError("there is no such file")
    with real.open("rb") as file:
        start = file.read(MB).decode(errors="replace")
    if secrets.mask(start) != start:
        raise ValueError("it holds a secret")
    return Upload(os.path.basename(path), real.open("rb"))
