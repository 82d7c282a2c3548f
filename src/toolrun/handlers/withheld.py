"""Which of the withheld variables may explain a handler's failure."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from toolrun.core.limits import MB
from toolrun.core.secrets import Secrets
from toolrun.core.tool import HandlerSpec
from toolrun.handlers.environment import withheld

_SCRIPT_ENDINGS = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
# As the first word of a variable's name, these say nothing about whose it is.
_GENERIC = frozenset(
    (
        *("a", "my", "api", "app", "access", "auth", "client", "private", "secret", "service", "session"),
        *("key", "token", "pass", "password", "test", "user"),
    )
)
# Programs and libraries that read variables which are not named after them.
_READS = {"gh": "github", "boto3": "aws", "psql": "pgpassword", "pg_dump": "pgpassword"}


def missed_variables(spec: HandlerSpec, secrets: Secrets, output: str) -> tuple[str, ...]:
    """Those that its code or its output names, in full or by their owner, as `aws` does AWS_SECRET."""
    if not (names := withheld(spec, secrets)):
        return ()
    source = " ".join([spec.source, *spec.command])
    texts = [source, *_scripts(spec, source), output[:MB], output[MB:][-MB:]]
    words = {word for text in texts for word in re.findall(r"\w+", text.lower())}
    owners = (words - _GENERIC) | {owner for program, owner in _READS.items() if program in words}
    return tuple(name for name in names if name.lower() in words or name.lower().split("_")[0] in owners)


def _scripts(spec: HandlerSpec, source: str) -> Iterator[str]:
    """The text of the source files that the handler names."""
    paths = {
        word for word in (*spec.command, *re.findall(r"[\w./~-]+", source)) if word.endswith(_SCRIPT_ENDINGS)
    }
    if spec.kind == "python":
        place = source.strip().rpartition(":")[0]
        paths |= {place, *(place.replace(".", "/") + ending for ending in (".py", "/__init__.py"))}
    for path in paths:
        beside = os.path.join(spec.folder, path.removeprefix("TOOL_DIR").lstrip("/"))
        for file in {beside, os.path.join(spec.cwd or "", os.path.expanduser(path))}:
            if os.path.isfile(file):
                with suppress(OSError), open(file, encoding="utf-8", errors="replace") as script:
                    yield script.read(MB)
