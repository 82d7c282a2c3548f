"""The programs that are installed in the home folder, with their libraries."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from toolrun.core.paths import is_inside
from toolrun.process.sandbox.rights import inside_any, outermost

# What is granted beside a `bin`. Not the whole folder: ~/.cargo also has credentials.
_PARTS = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
# A version manager's parts, and an installation's data. In ~ and ~/.local, these names are the user's own.
_MORE_PARTS = (
    *("bin", "share", "shims", "versions", "version", "plugins", "pyenv.d", "installs"),
    *("ssl/cacert.pem", "ssl/openssl.cnf"),
)
_SYSTEM = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")  # thousands of links, and none into a home


def installed(programs: Iterable[str], environ: Mapping[str, str], homes: tuple[str, ...]) -> tuple[str, ...]:
    """The real paths in `homes` that it takes to run these programs and those on PATH."""
    search = _Search(homes)
    for folder in environ.get("PATH", "").split(os.pathsep):
        if os.path.isabs(folder):
            search.add_folder(folder)
    for program in programs:
        search.add_program(program)
    data = environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    toolchains = (
        environ.get("UV_PYTHON_INSTALL_DIR") or f"{data}/uv/python",
        environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup"),
        *map(os.path.expanduser, ("~/.python-version", "~/.tool-versions")),
    )
    found = search.found | set(map(os.path.realpath, toolchains))
    return outermost(
        path for path in found if inside_any(path, homes) and path not in homes and os.path.exists(path)
    )


class _Search:
    """A folder on PATH may be one that a model writes to. So a link counts only if it leads to a program."""

    def __init__(self, homes: tuple[str, ...]) -> None:
        self.found: set[str] = set()
        self._homes = homes
        self._seen: set[str] = set(_SYSTEM)

    def add_folder(self, folder: str) -> None:
        real = os.path.realpath(folder)
        if real in self._seen or any(is_inside(home, real) for home in self._homes):
            return
        self._seen.add(real)
        if os.path.basename(real) != os.path.basename(folder.rstrip("/")):  # a link to who knows what
            self._add_each(real, lambda entry: True)
            return
        self.found.add(real)
        prefix, name = os.path.split(real)
        if name in ("bin", "sbin", "shims", "condabin"):
            is_shared = prefix in self._homes or os.path.basename(prefix) == ".local"
            parts = (os.path.join(prefix, part) for part in _PARTS + (() if is_shared else _MORE_PARTS))
            self.found.update(part for part in parts if not os.path.islink(part))
        self._add_each(real, os.DirEntry.is_symlink)

    def add_program(self, path: str) -> None:
        if not (os.path.isfile(path) and os.access(path, os.X_OK)):
            return
        real = os.path.realpath(path)
        self.found.add(real)
        packages, inside, _ = real.partition("/node_modules/")
        if inside:
            self.found.add(f"{packages}/node_modules")
        for folder in map(os.path.dirname, (path, real)):  # a virtual environment, and its Python
            if os.path.basename(folder) in ("bin", "libexec"):
                self.add_folder(folder)

    def _add_each(self, folder: str, is_wanted: Callable[[os.DirEntry[str]], bool]) -> None:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in filter(is_wanted, entries):
                self.add_program(entry.path)
