"""The files under a folder, without those that git ignores."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from workspace import existing_file, is_private, locate

ALWAYS_IGNORED = {"node_modules", "__pycache__", ".venv"}


def files_under(folder: str, include_ignored: bool, skipped: list[str]) -> Iterator[Path]:
    """The files that `locate` allows, in order. Links to folders are not followed.

    What cannot be read is added to `skipped`.
    """
    top = locate(folder)
    if not top.is_dir():
        raise NotADirectoryError(f"there is no folder at {folder}")
    ignored: set[Path] = set()

    def wanted(path: Path) -> bool:
        is_ignored = path in ignored or path.name in ALWAYS_IGNORED
        return not is_private(path.name) and (include_ignored or not is_ignored)

    for parent, folders, names in os.walk(top, onerror=lambda error: skipped.append(reason(error))):
        here = Path(parent)
        if not include_ignored and (here == top or ".git" in folders + names):
            ignored |= ignored_under(here)
        folders[:] = [name for name in sorted(folders) if wanted(here / name)]
        for file in filter(wanted, (here / name for name in sorted(names))):
            try:
                existing_file(file)
            except OSError as error:
                if error.errno:  # the system's refusal, not one of ours
                    skipped.append(reason(error))
            else:
                yield file


def reason(error: Exception) -> str:
    return f"{Path(error.filename)}: {error.strerror}" if getattr(error, "filename", None) else str(error)


def ignored_under(folder: Path) -> set[Path]:
    """What git ignores there. In an ignored folder that is nothing, since it was asked for by name."""
    upwards = (folder, *folder.parents)
    root = next((place for place in upwards if os.path.lexists(place / ".git")), Path())
    query = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    query += ("--", folder.relative_to(root))
    names = git("-C", root, *query)
    if names is None or "./" in names:
        # No repository answers for this folder. An empty one still reads its .gitignore files.
        with suppress(OSError), tempfile.TemporaryDirectory() as empty:
            git("init", "--bare", "--template=", empty)
            names = git("-C", root, "--git-dir", empty, "--work-tree", ".", *query)
    ignored = {root / name for name in names or ()}
    return ignored if ignored.isdisjoint(upwards) else set()


def git(*arguments: str | Path) -> list[str] | None:
    """The names that git prints, or None if it fails or is not installed."""
    # A repository's config can name programs to run: a file monitor, and helpers that fetch missing objects.
    command = ["git", "-c", "core.fsmonitor=", "--literal-pathspecs", *arguments]
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_ALLOW_PROTOCOL": ""}
    try:
        output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(output).split("\0")[:-1]
