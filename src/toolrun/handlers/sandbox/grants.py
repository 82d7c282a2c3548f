"""From an `allow`, as it was written, to the real paths that it grants."""

import os
import pwd
from collections.abc import Iterable, Mapping
from contextlib import suppress

from toolrun.core.errors import UsageError
from toolrun.core.paths import is_inside
from toolrun.core.secrets import expand
from toolrun.core.tool import Tool
from toolrun.handlers.sandbox import CannotConfine
from toolrun.process.sandbox.rights import open_real


def home_folders() -> tuple[str, ...]:
    """$HOME, and the account's own if that differs. A service's may be / or /bin, which is no home."""
    homes = {os.path.expanduser("~")}
    with suppress(KeyError, OSError):
        if os.stat(folder := pwd.getpwuid(os.getuid()).pw_dir).st_uid == os.getuid():
            homes.add(folder)
    return tuple(sorted({os.path.realpath(home) for home in homes if os.path.isabs(home)} - {"/"}))


class Grants:
    """The paths of one tool's `allow`. Raises CannotConfine for one that cannot be granted safely."""

    def __init__(self, tool: Tool, environ: Mapping[str, str], homes: tuple[str, ...]) -> None:
        assert tool.handler and tool.handler.allow
        self._environ, self._homes = environ, homes
        allow, started_in = tool.handler.allow, os.getcwd()
        self._cwd = tool.handler.cwd or started_in
        self.working_folder = os.path.realpath(self._cwd)
        writes = {text: self._absolute(text) for text in allow.write}
        # A model or a cloned repository may have made any link in these.
        self._open_to_links = [
            os.path.realpath(folder)
            for folder in (started_in, self._cwd, *writes.values())
            if not self.holds_home(folder)
        ]
        self.write = {self._real(text, path): text for text, path in writes.items()}
        reads = {text: self._absolute(text) for text in allow.read}
        self.read = [self._real(text, path) for text, path in reads.items() if not self._is_home(text, path)]
        for path, text in self.write.items():
            if self._is_home(text, path):
                raise CannotConfine(f'"write: {text}" would be {path}, which is or holds the home folder')

    def holds_home(self, folder: str) -> bool:
        real = os.path.realpath(folder)
        return real == "/" or any(is_inside(home, real) for home in self._homes)

    def implied(self, paths: Iterable[str]) -> list[str]:
        """Of the paths that it reads without asking, the real ones that are safe to grant."""
        return [
            os.path.realpath(path) for path in paths if not (self.holds_home(path) or self._way_out(path))
        ]

    def _is_home(self, text: str, path: str) -> bool:
        """Whether it takes in the home folder only because of where toolrun was started."""
        return not os.path.isabs(self._filled_in(text)) and self.holds_home(path)

    def _filled_in(self, text: str) -> str:
        try:
            path = os.path.expanduser(expand(text, self._environ, f'the path "{text}" in "allow"'))
        except UsageError as error:
            raise CannotConfine(error.message) from None
        if not path or "\0" in path:
            raise CannotConfine(f'"{text}" in "allow" gives no path')
        return path

    def _absolute(self, text: str) -> str:
        return os.path.normpath(os.path.join(self._cwd, self._filled_in(text)))

    def _real(self, text: str, path: str) -> str:
        if link := self._way_out(path):
            raise CannotConfine(
                f'"{text}" in "allow" goes through {link}, a link that leads out of its folder'
            )
        return os.path.realpath(path)

    def _way_out(self, path: str) -> str | None:
        """The link on the way to a path that takes it out of a folder in which links cannot be trusted."""
        real, step = os.path.realpath(path), os.path.abspath(path)
        while real != path and step != "/":
            parent = os.path.dirname(step)
            if os.path.islink(step):
                around = [each for each in self._open_to_links if is_inside(os.path.realpath(parent), each)]
                if not all(is_inside(real, each) for each in around):
                    return step
            step = parent
        return None


def create(path: str, text: str) -> None:
    """Make a writable path, since only one that exists can be granted. With an extension it is a file."""
    parent, name = os.path.split(path)
    if os.path.lexists(path):
        return
    create(parent, "/")
    with suppress(FileExistsError):
        if os.path.splitext(name)[1] and not text.endswith("/"):
            os.close(open_real(path, os.O_CREAT | os.O_EXCL))
            return
        folder = open_real(parent, os.O_RDONLY)
        try:
            os.mkdir(name, dir_fd=folder)
        finally:
            os.close(folder)
