"""How messages name an option on the command line."""

import shlex

# The options whose long flag is not their name, or is seldom typed.
_SPELLINGS = {"tools": "-t", "model": "-m", "continue_": "--continue", "save": "--no-save"}


def as_flag(name: str, value: str | None) -> str:
    flag = _SPELLINGS.get(name) or f"--{name.replace('_', '-')}"
    return flag if value is None else f"{flag} {shlex.quote(value)}"
