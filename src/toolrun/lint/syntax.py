"""Asking bash whether scripts parse, many to a process. With `-n`, bash runs nothing."""

import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_TIMEOUT = 20


class SyntaxFault(NamedTuple):
    line: int
    message: str


def check_together(bash: str, scripts: Sequence[str]) -> Iterator[tuple[str, SyntaxFault]]:
    """The scripts that do not parse. Each must close its quotes, or it could hide the next one's fault."""
    if len(scripts) == 1:
        if fault := check(bash, scripts[0]):
            yield scripts[0], fault
    # Two kinds of bracket, so that what one script leaves open, another cannot close.
    elif scripts and check(bash, "".join(f"{{ ( :\n{script}\n\n) }}\n" for script in scripts)):
        middle = len(scripts) // 2
        yield from check_together(bash, scripts[:middle])
        yield from check_together(bash, scripts[middle:])


def check(bash: str, script: str) -> SyntaxFault | None:
    # A file, because bash reads a pipe a byte at a time. No inherited variable, so no BASH_ENV.
    # A script may switch extglob on, which -n would not act on.
    with tempfile.TemporaryFile() as source:
        source.write(script.encode())
        source.seek(0)
        command = [bash, "--norc", "-n", "-O", "extglob"]
        try:
            done = subprocess.run(
                command, stdin=source, env={"LC_ALL": "C"}, capture_output=True, timeout=_TIMEOUT
            )
        except subprocess.TimeoutExpired:
            return SyntaxFault(1, f"parsing it takes more than {_TIMEOUT} seconds")
    if said := re.search(r"line (\d+): (?:warning: )?(.*)", done.stderr.decode(errors="replace")):
        return SyntaxFault(int(said[1]), said[2][:200])
    return SyntaxFault(1, "it cannot be parsed") if done.returncode else None
