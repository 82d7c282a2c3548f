"""What the file tools may touch: the working folder, without its secrets and toolrun's own files."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

PRIVATE = (
    *(".git", ".git-credentials", ".env*", "*.env", ".netrc", ".npmrc", ".pypirc", ".pgpass"),
    *(".ssh", ".gnupg", ".aws", ".kube", ".docker", "credentials", "credentials.json"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks"),
)


def is_private(name: str) -> bool:
    return any(fnmatch(name.casefold(), pattern) for pattern in PRIVATE)


def locate(path: str | Path) -> Path:
    """Where a path really leads, after `..` and symlinks, relative to the working folder."""
    root, real = Path.cwd(), Path(os.path.realpath(path))
    if root not in (real, *real.parents):
        raise PermissionError(f"{path} is outside the working folder")
    place = real.relative_to(root)
    if any(map(is_private, (*place.parts, Path(path).name))):
        raise PermissionError(f"{path} is off limits: files of that name may hold secrets")
    return place


def existing_file(path: str | Path) -> Path:
    file = locate(path)
    if not file.is_file():
        raise FileNotFoundError(f"there is no file at {path}")
    return file


def missing_file(path: str) -> Path:
    file = locate(path)
    if file.exists():
        raise FileExistsError(f"File exists: {path}; edit it, or choose another name")
    return file


def unprotected(file: Path) -> Path:
    """A located file, unless writing to it would change a protected path, by whatever name."""
    real = file.absolute()
    names = {name for place in (real, *real.parents) for name in names_of(place)}
    for place in protected_paths(with_files=real.is_file() and real.stat().st_nlink > 1):
        if names & names_of(place):
            raise PermissionError(
                f"{file} is protected, because toolrun keeps tools or its own data at {place}. "
                "Write somewhere else, or ask the user to make this change."
            )
    return file


def protected_paths(with_files: bool) -> Iterator[Path]:
    """The paths in $TOOL_PROTECTED, the folders under them, and wherever their symlinks lead."""
    pending, seen = [line for line in os.environ.get("TOOL_PROTECTED", "").split("\n") if line], set()
    while pending:
        place = Path(os.path.realpath(pending.pop()))
        if place not in seen:
            seen.add(place)
            yield place
            with suppress(OSError), os.scandir(place) as entries:
                pending += [each.path for each in entries if with_files or each.is_symlink() or each.is_dir()]


def names_of(place: Path) -> set:
    """What a place is known by: its path as a case-insensitive disk reads it, and its inode if it has one."""
    names = {unicodedata.normalize("NFD", str(place)).casefold()}
    with suppress(OSError):
        status = place.stat()
        names.add((status.st_dev, status.st_ino))
    return names
