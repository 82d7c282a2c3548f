"""The rights of a tool: what its `allow` grants, what every tool gets, and what none does."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from toolrun.core.folders import cache_folder, config_folder, data_folder
from toolrun.core.tool import Tool
from toolrun.handlers.sandbox import CannotConfine, git, grants, programs
from toolrun.handlers.sandbox.grants import Grants
from toolrun.process.resources import shortage
from toolrun.process.sandbox.rights import Rights, inside_any, outermost


class Policy:
    """`loaded` are all the tools of the toolbox, and `private` the files that none of them may read."""

    def __init__(self, environ: Mapping[str, str], loaded: Iterable[Tool], private: Iterable[str]) -> None:
        self._environ = environ
        self._homes = grants.home_folders()
        self._own_folders = [
            os.path.realpath(each) for each in (config_folder(), data_folder(), cache_folder())
        ]
        self._private = [os.path.realpath(path) for path in private if os.path.isfile(path)]
        self._protected = [path for path in environ.get("TOOL_PROTECTED", "").splitlines() if path]
        self._tool_folders = {each.handler.folder for each in loaded if each.handler}
        # These are looked up once, so that no call can arrange for the next to get more.
        self._real_folders = {folder: os.path.realpath(folder) for folder in self._tool_folders}
        self._links = {link for folder in self._tool_folders for link in _links_on_the_way(folder)}
        self._installed: dict[tuple[str, ...], tuple[str, ...]] = {}

    def grants(self, tool: Tool) -> Grants:
        return Grants(tool, self._environ, self._homes)

    def create_writable_paths(self, granted: Grants) -> None:
        for path in outermost(self._changeable(granted.write)):
            try:
                grants.create(path, granted.write[path])
            except OSError as error:
                if shortage(error):
                    raise
                raise CannotConfine(f"{path} does not exist and cannot be made: {error.strerror}") from None

    def writing(self, granted: Grants) -> Rights:
        """The part of the rights that says what can change."""
        named = [path for path in self._changeable(granted.write) if os.path.exists(path)]
        named += self._changeable(filter(None, map(git.repository_elsewhere, named)))
        write = outermost(named)
        # Hiding a file takes away the right to make new ones beside it, so there it is only protected.
        hidden = (*self._own_folders, *(path for path in self._private if not inside_any(path, write)))
        sensitive = [path for root in named if os.path.isdir(root) for path in git.sensitive_paths(root)]
        sensitive += [os.path.realpath(path) for path in sensitive if path.endswith("/hooks")]
        compiled = [
            f"{os.path.dirname(path)}/__pycache__" for path in self._protected if path.endswith(".py")
        ]
        read_only = outermost(
            path
            for path in (*self._protected, *self._links, *sensitive, *compiled)
            if inside_any(path, write) and path not in write and not inside_any(path, hidden)
        )
        return Rights(write=write, homes=self._homes, hidden=hidden, read_only=read_only)

    def rights(
        self, tool: Tool, granted: Grants, env: Mapping[str, str], program: str, files: Sequence[str]
    ) -> Rights:
        """`program` is what the handler starts, and `files` are what that has to read."""
        spec = tool.handler
        assert spec and spec.allow
        folder = self._real_folders.get(spec.folder) or os.path.realpath(spec.folder)
        read = granted.implied([spec.cwd or granted.working_folder, folder, *files])
        read += granted.implied(filter(os.path.exists, spec.settings.code_files(spec)))
        read += filter(None, [git.repository_elsewhere(granted.working_folder)])
        read += (path for path in granted.read if not inside_any(path, self._own_folders))
        if (key := (env.get("PATH", ""), program)) not in self._installed:
            self._installed[key] = programs.installed([program], env, self._homes)
        read += self._installed[key]
        return self.writing(granted)._replace(read=tuple(sorted(set(read))), network=spec.allow.network)

    def _changeable(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if not inside_any(path, (*self._protected, *self._own_folders))]


def _links_on_the_way(path: str) -> Iterator[str]:
    """Pointing one of these elsewhere would change the folder that is loaded next time."""
    while path != (parent := os.path.dirname(path)):
        if os.path.islink(path):
            yield os.path.join(os.path.realpath(parent), os.path.basename(path))
        path = parent
