"""The folders that are private to a confined tool. They lie in toolrun's cache, which no tool can read."""

import os
import tempfile

from toolrun.core.folders import cache_folder
from toolrun.core.names import digest
from toolrun.core.tool import Tool
from toolrun.process.supervisor import Supervisor, using_scratch


def identity(tool: Tool, working_folder: str) -> str:
    """A name for one tool in one working folder. What it caches in one project cannot steer it in another."""
    whole = "\0".join([os.path.abspath(tool.path), tool.name, working_folder])
    return digest(os.fsencode(whole), 14)


class PrivateFolders:
    """All but the caches are in `temporary`, which goes when toolrun does."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._caches = os.path.join(os.path.realpath(cache_folder()), "sandbox")
        try:
            os.makedirs(self._caches, mode=0o700, exist_ok=True)
            self.temporary = tempfile.mkdtemp(prefix="run-", dir=self._caches)
        except OSError:  # a container's user often has no home to write to
            with using_scratch():
                self._caches = self.temporary = os.path.realpath(tempfile.mkdtemp(prefix="toolrun-"))
        supervisor.remove_at_exit(self.temporary)

    def of_tool(self, name: str) -> tuple[str, str]:
        """Its temporary folder and its cache."""
        folders = f"{self.temporary}/{name}", f"{self._caches}/cache-{name}"
        with using_scratch():
            for folder in folders:
                os.makedirs(folder, mode=0o700, exist_ok=True)
        return folders

    def file_with(self, text: str) -> str:
        content = os.fsencode(text)
        path = f"{self.temporary}/file-{digest(content, 14)}"
        if not os.path.exists(path):
            with using_scratch(), open(path, "wb") as file:
                file.write(content)
        return path
