"""How a message names an option: as a keyword in Python, or as the command line spells it."""

from collections.abc import Callable


def _as_keyword(name: str, value: str | None) -> str:
    return name if value is None else f"{name}={value!r}"


_spell: Callable[[str, str | None], str] = _as_keyword


def option(name: str, value: str | None = None) -> str:
    """A field of `Options`, perhaps with a value, in the form in which the user would give it."""
    return _spell(name, value)


def spell_options_with(spell: Callable[[str, str | None], str]) -> None:
    """For the program that owns the process, before anything else runs."""
    global _spell
    _spell = spell
