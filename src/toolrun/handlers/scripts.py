"""The script files that a handler's command names."""

import os
from collections.abc import Iterable, Iterator

from toolrun.core.tool import HandlerSpec

_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")


def scripts_among(words: Iterable[str], spec: HandlerSpec) -> Iterator[str]:
    """The words that are paths of scripts, from the tool's folder or from the working folder."""
    for word in {word for word in words if "/" in word or word.endswith(_SUFFIXES)}:
        for folder in (spec.folder, spec.cwd or os.curdir):
            path = os.path.join(folder, os.path.expanduser(word.removeprefix("TOOL_DIR/")))
            if os.path.isfile(path) and (path.endswith(_SUFFIXES) or os.access(path, os.X_OK)):
                yield path
