"""Writing a file so that a full disk, a stopped call or another writer loses nothing."""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def create(file: Path, content: bytes) -> None:
    """Make a file and its folders. It is whole or absent, and never takes another's place."""
    new_folders = [folder for folder in file.parents if not folder.exists()]
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with drafted([content], file.parent, 0o666) as draft:
            try:
                os.link(draft, file)
            except OSError:  # the name is taken, or this disk has no hard links
                file.touch(exist_ok=False)
                draft.replace(file)
    except BaseException:
        for folder in new_folders:
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def locked(file: Path) -> Iterator[os.stat_result]:
    """Make other edits of the file wait, in whichever process they run. Gives the file's status."""
    while True:
        with file.open("r+b") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX)
            status = file.stat()
            if os.path.samestat(status, os.fstat(stream.fileno())):  # else it was replaced while we waited
                yield status
                return


def rewrite(file: Path, before: os.stat_result, content: Iterable[bytes]) -> None:
    """Change a locked file's content, and keep its owner, mode, attributes and hard links."""
    folder = file.parent if os.access(file.parent, os.W_OK) else Path(os.environ.get("TMPDIR", "/tmp"))
    with drafted(content, folder, 0o600) as draft:
        now = file.stat()
        if (now.st_ino, now.st_size, now.st_mtime_ns) != (before.st_ino, before.st_size, before.st_mtime_ns):
            raise RuntimeError(f"another program has just changed {file}; read it and try again")
        if not move_over(draft, file):
            copy_over(draft, file)


@contextmanager
def drafted(content: Iterable[bytes], folder: Path, mode: int) -> Iterator[Path]:
    """A temporary file that has the whole content on disk."""
    draft = folder / f".toolrun-draft-{os.urandom(8).hex()}"
    # toolrun stops a call with SIGTERM. As an exception, that still lets the draft be removed.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
            stream.writelines(content)
            stream.flush()
            os.fsync(stream.fileno())
        yield draft
    finally:
        signal.signal(signal.SIGTERM, previous)
        draft.unlink(missing_ok=True)


def move_over(draft: Path, file: Path) -> bool:
    """Swap the file for the draft in one step, if the draft can be made just like it."""
    status = file.stat()
    if status.st_nlink > 1 or not hasattr(os, "listxattr"):  # on macOS, Python cannot see attributes
        return False
    try:
        os.chown(draft, status.st_uid, status.st_gid)
        os.chmod(draft, status.st_mode)
        if draft.stat().st_mode != status.st_mode or attributes(draft) != attributes(file):
            return False
        draft.replace(file)
    except OSError:
        return False
    return True


def attributes(file: Path) -> dict[str, bytes]:
    return {name: os.getxattr(file, name) for name in os.listxattr(file)}


def copy_over(draft: Path, file: Path) -> None:
    """Write the draft into the file itself. If that is cut short, the draft stays beside it."""
    status = file.stat()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # until `drafted` ends: finishing is the safest way out
    with draft.open("rb") as source:
        try:  # the file grows first, so that a full disk is met while the old content is still whole
            source.seek(status.st_size)
            with file.open("ab") as target:
                shutil.copyfileobj(source, target)
        except OSError:
            os.truncate(file, status.st_size)
            raise
        try:
            source.seek(0)
            with file.open("r+b") as target:
                shutil.copyfileobj(source, target)
                target.truncate()
                os.fsync(target.fileno())
        except OSError as error:
            kept = draft.rename(draft.with_suffix(".kept"))
            raise OSError(f"{file} is only partly written; its whole new content is in {kept}") from error
    if file.stat().st_mode != status.st_mode:  # writing clears setuid, which only the owner can put back
        with suppress(PermissionError):
            os.chmod(file, status.st_mode)
