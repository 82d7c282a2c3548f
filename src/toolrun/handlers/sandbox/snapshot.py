"""A copy of a protected path in memory, and putting the path back to it.

A confined process may be at work in the same folders. So every step goes by descriptor and follows no link.
"""

import errno
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from toolrun.core.limits import MB
from toolrun.handlers.sandbox import git
from toolrun.process.sandbox.rights import open_real

MOST_BYTES = 256 * MB
_CLOCK_STEP = 2 * 10**9  # a file changed this lately can change again and keep its times
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class SavedEntry(NamedTuple):
    """A file, a link or a folder, as it was."""

    mode: int = 0  # 0 if there was nothing
    stamp: tuple[int, ...] = ()  # while a file has this, its content is the same
    content: bytes = b""
    children: dict[str, "SavedEntry"] = {}  # noqa: RUF012
    on_the_way: int | None = None  # for a folder that only leads to what is protected, its inode or 0
    owner: tuple[int, int] = (-1, -1)


class SavedPath:
    """`path` lies below the writable folder `root`. What is unchanged since `earlier` is not read again."""

    def __init__(self, root: str, path: str, earlier: "SavedPath | None") -> None:
        self.root, self._bytes = root, 0
        self.name, *steps = os.path.relpath(path, root).split("/")
        with _closing(open_real(root, _FOLDER)) as folder:
            self.node: SavedEntry = self._copy(
                folder, self.name, steps, earlier.node if earlier else SavedEntry()
            )

    def _copy(self, folder: int, name: str, steps: list[str], earlier: SavedEntry) -> SavedEntry:
        status = _status(folder, name)
        if not status:
            return _absent(steps)
        node = SavedEntry(status.st_mode, owner=(status.st_uid, status.st_gid))
        if stat.S_ISDIR(status.st_mode):
            with _closing(os.open(name, _FOLDER, dir_fd=folder)) as inner:
                children = {
                    each: self._copy(inner, each, steps[1:], earlier.children.get(each, SavedEntry()))
                    for each in steps[:1] or os.listdir(inner)
                }
            return node._replace(children=children, on_the_way=status.st_ino if steps else None)
        self._bytes += status.st_size
        if self._bytes > MOST_BYTES:
            raise OSError(errno.EFBIG, f"it holds more than {MOST_BYTES // MB} MB")
        if earlier.stamp == _stamp(status):
            return earlier
        is_settled = time.time_ns() - status.st_ctime_ns > _CLOCK_STEP
        return node._replace(
            stamp=_stamp(status) if is_settled else (), content=_content(folder, name, status)
        )


class Restorer:
    """Puts snapshots of one writable folder back. What was there instead goes to the folder `aside`."""

    def __init__(self, root: str) -> None:
        self.changed: list[str] = []
        self.aside = ""
        self._root = root

    def restore(self, snapshot: SavedPath) -> None:
        with _entered(None, self._root) as self._top:
            self._put_back(self._top, snapshot.name, snapshot.node, f"{self._root}/{snapshot.name}")

    def _put_back(self, folder: int, name: str, old: SavedEntry, path: str) -> None:
        status = _status(folder, name)
        if old.on_the_way and not (status and status.st_ino == old.on_the_way):
            status = self._move_back(folder, name, old.on_the_way, path) or status
        if status and stat.S_ISDIR(status.st_mode) and _may_be_folder(old, path):
            self._put_back_inside(folder, name, old, path, status)
        elif not _is_same(folder, name, old, status, path):
            if status and "/__pycache__/" in path and not stat.S_ISDIR(status.st_mode):
                os.unlink(name, dir_fd=folder)  # Python would run it, and makes it again from the source
            elif status or "/__pycache__/" not in f"{path}/":
                self._replace(folder, name, old, path)

    def _put_back_inside(
        self, folder: int, name: str, old: SavedEntry, path: str, status: os.stat_result
    ) -> None:
        is_whole = old.on_the_way is None
        with _entered(folder, name) as inner:
            for each in sorted({*old.children, *(os.listdir(inner) if is_whole else ())}):
                self._put_back(inner, each, old.children.get(each, SavedEntry()), f"{path}/{each}")
            if is_whole and old.mode and os.fstat(inner).st_mode != old.mode:
                os.chmod(inner, stat.S_IMODE(old.mode))
        if is_whole and old.mode not in (0, status.st_mode):
            self.changed.append(path)

    def _replace(self, folder: int, name: str, old: SavedEntry, path: str) -> None:
        self.changed.append(path)
        self._set_aside(folder, name, path)
        _create(folder, name, old)

    def _move_back(self, folder: int, name: str, inode: int, path: str) -> os.stat_result | None:
        """Undo the renaming of a folder such as .git, which holds more than the snapshot does."""
        for each in os.listdir(folder):
            if (status := _status(folder, each)) and status.st_ino == inode and stat.S_ISDIR(status.st_mode):
                self.changed.append(path)
                self._set_aside(folder, name, path)
                os.rename(each, name, src_dir_fd=folder, dst_dir_fd=folder)
                return status
        return None

    def _set_aside(self, folder: int, name: str, path: str) -> None:
        if not (status := _status(folder, name)):
            return
        if stat.S_ISDIR(status.st_mode):
            with _entered(folder, name):  # moving a folder takes the right to write to it
                pass
        if not self.aside:
            self.aside = f".toolrun-kept-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
            ignore = SavedEntry(stat.S_IFREG | 0o644, content=b"*\n")
            _create(self._top, self.aside, SavedEntry(stat.S_IFDIR | 0o700, children={".gitignore": ignore}))
        # Under another name, so that nothing takes it for a repository or a tool folder.
        kept = f"{len(self.changed)}-{os.path.relpath(path, self._root).replace('/', '_')[-60:]}"
        with _entered(self._top, self.aside) as aside:
            try:
                os.rename(name, kept, src_dir_fd=folder, dst_dir_fd=aside)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                # The protected folder is a mount of its own, so it stays there under a hidden name.
                hidden = f"{self.aside}-{len(self.changed)}"
                os.rename(name, hidden, src_dir_fd=folder, dst_dir_fd=folder)
                os.symlink(f"{os.path.dirname(path)}/{hidden}", kept, dir_fd=aside)


def _absent(steps: list[str]) -> SavedEntry:
    return SavedEntry(children={steps[0]: _absent(steps[1:])}, on_the_way=0) if steps else SavedEntry()


def _may_be_folder(old: SavedEntry, path: str) -> bool:
    if old.mode:
        return stat.S_ISDIR(old.mode)
    is_compared_inside = path.endswith(("/__pycache__", "/.git/hooks")) and "/__pycache__/" not in path
    return old.on_the_way is not None or is_compared_inside


def _is_same(folder: int, name: str, old: SavedEntry, status: os.stat_result | None, path: str) -> bool:
    if not status:
        return not old.mode
    if not old.mode:
        is_small_file = stat.S_ISREG(status.st_mode) and status.st_size < MB
        with suppress(PermissionError):
            return is_small_file and git.is_harmless(path, _content(folder, name, status))
        return False
    if old.stamp == _stamp(status):
        return True
    is_alike = (status.st_mode, status.st_size) == (old.mode, len(old.content))
    return is_alike and _content(folder, name, status) == old.content


def _create(folder: int, name: str, node: SavedEntry) -> None:
    if stat.S_ISLNK(node.mode):
        os.symlink(node.content, os.fsencode(name), dir_fd=folder)
        return
    if stat.S_ISDIR(node.mode):
        os.mkdir(name, 0o700, dir_fd=folder)
    elif not stat.S_ISREG(node.mode):
        return
    flags = _FOLDER if stat.S_ISDIR(node.mode) else os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with _closing(os.open(name, flags, 0o600, dir_fd=folder)) as made:
        for each, child in node.children.items():
            _create(made, each, child)
        if node.content:
            with open(made, "wb", closefd=False) as file:
                file.write(node.content)
        with suppress(PermissionError):
            os.chown(made, *node.owner)
        os.chmod(made, stat.S_IMODE(node.mode))


def _content(folder: int, name: str, status: os.stat_result) -> bytes:
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(os.fsencode(name), dir_fd=folder)
    if not stat.S_ISREG(status.st_mode):
        return b""
    with _closing(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)) as descriptor:
        return os.read(descriptor, status.st_size + 1)


def _status(folder: int, name: str) -> os.stat_result | None:
    try:
        return os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return None


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def _entered(folder: int | None, name: str) -> Iterator[int]:
    """A folder, opened even if its owner's rights to it were taken away."""
    flags = os.O_PATH | _FOLDER
    with _closing(open_real(name, flags) if folder is None else os.open(name, flags, dir_fd=folder)) as found:
        mode = stat.S_IMODE(os.fstat(found).st_mode)
        if mode & stat.S_IRWXU != stat.S_IRWXU:
            with suppress(OSError):
                os.chmod(f"/proc/self/fd/{found}", mode | stat.S_IRWXU)
        with _closing(os.open(".", _FOLDER, dir_fd=found)) as opened:
            yield opened


@contextmanager
def _closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)
