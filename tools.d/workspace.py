"""What the file tools may touch: the working folder, without its secrets."""

import os
import re
from fnmatch import fnmatch
from pathlib import Path

PRIVATE = (
    *(".git", ".git-credentials", ".env*", "*.env", ".netrc", ".npmrc", ".pypirc", ".pgpass"),
    *(".ssh", ".gnupg", ".aws", ".kube", ".docker", "credentials", "credentials.json"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks"),
)
SKIPPED = {"node_modules", "__pycache__", ".venv"}


def is_private(name: str) -> bool:
    return any(fnmatch(name.casefold(), pattern) for pattern in PRIVATE)


def locate(path: str | Path) -> Path:
    """Where a path really leads, after `..` and symlinks, relative to the working folder."""
    root, real = Path.cwd(), Path(os.path.realpath(path))
    if not real.is_relative_to(root):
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


def read_text(path: str | Path) -> str:
    """A UTF-8 file's text, with its line ends as they are."""
    text = existing_file(path).read_bytes().decode()
    if "\0" in text:
        raise ValueError(f"{path} is not text")
    if re.search(r"-----BEGIN [A-Z ]*PRIVATE KEY", text):
        raise PermissionError(f"{path} is off limits: it holds a private key")
    return text


def files_under(folder: str):
    """The files that `locate` allows, in order. Links to folders are not followed."""
    top = locate(folder)
    if not top.is_dir():
        raise NotADirectoryError(f"there is no folder at {folder}")
    for parent, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if name not in SKIPPED and not is_private(name))
        for name in sorted(names):
            try:
                existing_file(Path(parent, name))
            except OSError:
                continue
            yield Path(parent, name)
