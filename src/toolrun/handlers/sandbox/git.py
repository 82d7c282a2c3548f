"""What git needs in a sandbox, and the parts of a repository that could make it run code outside."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress

from toolrun.process.sandbox.rights import Rights

_RUN_CODE = ("hooks", "config", "config.worktree", "commondir")  # the last says where the others are
_DEEPEST = 64
_PASSED_ON = (
    r"^(user\.(name|email)|init\.defaultbranch|safe\.directory"
    r"|core\.(autocrlf|eol|excludesfile|attributesfile)"
    r"|filter\.[a-zA-Z0-9_-]+\.(clean|smudge|process|required))$"  # without them, other content is committed
)
_PLAIN_LINE = (
    rb'\[(core|user|extensions|(remote|branch) "[\w./-]+")\]|(repositoryformatversion|filemode|bare|symlinks'
    rb"|logallrefupdates|ignorecase|precomposeunicode|objectformat|refstorage|name|email|url|fetch|remote"
    rb"|merge) = [^\\\r]*"
)


def repository_elsewhere(folder: str) -> str | None:
    """Where a worktree or a submodule keeps its history. That has to point back: `.git` can be forged."""
    pointer = _text(f"{folder}/.git")
    if not pointer.startswith("gitdir: "):
        return None
    own = os.path.realpath(os.path.join(folder, pointer.removeprefix("gitdir: ")))
    shared, kind = os.path.split(os.path.dirname(own))
    if kind == "worktrees" and (back := _text(f"{own}/gitdir")) and os.path.isfile(f"{shared}/HEAD"):
        return shared if os.path.realpath(os.path.join(own, os.path.dirname(back))) == folder else None
    setting = re.search(r"(?m)^\s*worktree = (.+)$", _text(f"{own}/config"))
    return own if setting and os.path.realpath(os.path.join(own, setting[1])) == folder else None


def sensitive_paths(folder: str) -> Iterator[str]:
    """The hooks and settings of the repository that a folder has or is, or that could be made in it."""
    is_repository = os.path.isfile(f"{folder}/HEAD") and os.path.isdir(f"{folder}/objects")
    if is_repository or folder.endswith(".git"):
        yield from _in_repository(folder)
    if not folder.endswith("/.git"):
        yield from _in_repository(f"{folder}/.git")


def is_harmless(path: str, content: bytes) -> bool:
    """Whether a new file is only what `git init` or `git clone` writes."""
    if path.endswith("/.git/config"):
        return all(re.fullmatch(_PLAIN_LINE, line.strip()) for line in content.splitlines())
    return os.path.dirname(path).endswith("/.git/hooks") and path.endswith(".sample")


class UserSettings:
    """A stand-in for the user's git configuration, which may hold tokens. An unreadable one stops git."""

    def __init__(self, environ: Mapping[str, str], cwd: str) -> None:
        folder = os.path.join(environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
        named = environ.get("GIT_CONFIG_GLOBAL")
        files = [named] if named else [f"{folder}/config", os.path.expanduser("~/.gitconfig")]
        self._files = [file for file in files if os.path.isfile(file)]
        self._settings = _user_settings(environ, cwd) if self._files else []
        named_lists = [os.path.expanduser(value) for key, value in self._settings if key.endswith("file")]
        lists = [f"{folder}/ignore", f"{folder}/attributes", *named_lists]
        self.lists = [
            os.path.realpath(path) for path in lists if os.path.isabs(path) and os.path.isfile(path)
        ]

    def stand_in(self, rights: Rights) -> str | None:
        """The text of the file to use, or None if git can read the real ones."""
        readable = [file for file in self._files if rights.can_read(os.path.realpath(file))]
        if readable == self._files:
            return None
        lines = []
        for key, value in [*(("include.path", file) for file in readable), *self._settings]:
            section, *subsection, name = key.split(".")
            section += "".join(f' "{each}"' for each in subsection)
            quoted = re.sub(r'["\\]', r"\\\g<0>", value).replace("\n", "\\n")
            lines.append(f'[{section}]\n\t{name} = "{quoted}"\n')
        return "".join(lines)


def _user_settings(environ: Mapping[str, str], cwd: str) -> list[tuple[str, str]]:
    # This runs unconfined, so not from PATH, which may have a folder that a model writes to.
    git = shutil.which("git", path=f"{os.defpath}:/usr/local/bin:/run/current-system/sw/bin")
    if not git or not os.path.isdir(cwd):
        return []
    env = {
        name: environ[name] for name in ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL") if name in environ
    }
    command = [git, "config", "--global", "--includes", "--null", "--get-regexp", _PASSED_ON]
    try:
        found = subprocess.run(command, env=env, cwd=cwd, input=b"", capture_output=True, timeout=5).stdout
    except subprocess.TimeoutExpired:
        return []
    entries = (entry.partition("\n") for entry in os.fsdecode(found).split("\0") if entry)
    return [(key, value) for key, _, value in entries]


def _in_repository(repository: str) -> Iterator[str]:
    yield from (f"{repository}/{name}" for name in _RUN_CODE)
    for kind in ("worktrees", "modules"):
        yield from _in_each(f"{repository}/{kind}")


def _in_each(folder: str) -> Iterator[str]:
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False) and entry.path.count("/") < _DEEPEST:
                is_repository = any(os.path.isfile(f"{entry.path}/{name}") for name in _RUN_CODE)
                # A submodule's name may have slashes.
                yield from _in_repository(entry.path) if is_repository else _in_each(entry.path)


def _text(path: str) -> str:
    with suppress(OSError):
        if os.path.isfile(path) and not os.path.islink(path):
            with open(path, "rb") as file:
                return os.fsdecode(file.read(1 << 16)).replace("\0", "").strip()
    return ""
