"""Which of the withheld variables may explain a handler's failure."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from toolrun.core.limits import MB
from toolrun.core.secrets import Secrets
from toolrun.core.tool import HandlerSpec
from toolrun.handlers.environment import withheld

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
    if not (spec.settings.has_process and (names := withheld(spec, secrets))):
        return ()
    texts = [spec.source, *spec.settings.commands, *_scripts(spec), output[:MB], output[MB:][-MB:]]
    words = {word for text in texts for word in re.findall(r"\w+", text.lower())}
    owners = (words - _GENERIC) | {owner for program, owner in _READS.items() if program in words}
    return tuple(name for name in names if name.lower() in words or name.lower().split("_")[0] in owners)


def _scripts(spec: HandlerSpec) -> Iterator[str]:
    """The text of the source files that the handler names."""
    for file in spec.settings.code_files(spec):
        if os.path.isfile(file):
            with suppress(OSError), open(file, encoding="utf-8", errors="replace") as script:
                yield script.read(MB)
