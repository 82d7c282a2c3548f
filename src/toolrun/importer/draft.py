"""A tool on its way into a file."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from toolrun.core.messages import JsonObject
from toolrun.core.names import MAX_NAME


class Draft(NamedTuple):
    name: str  # as the source has it
    definition: JsonObject | None  # None if it cannot be imported; the notes then say why
    notes: Sequence[str] = ()


class ApiChoices(NamedTuple):
    """What the user says about an OpenAPI document."""

    name: str = ""
    server: str = ""
    only: Sequence[str] = ()


def refused(name: str, reason: str) -> Draft:
    return Draft(name, None, [reason])


def portable_name(name: str) -> str:
    """A name that every provider takes. As a file's name, it can neither leave its folder nor be hidden."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    plain = "_".join(re.findall(r"[A-Za-z0-9_-]+", unaccented)).lstrip("_-")
    return (plain if plain[:1].isalpha() else f"tool_{plain}".rstrip("_"))[:MAX_NAME]


def free_name(name: str, taken: set[str]) -> str:
    """The portable name, numbered if need be, and now taken. Case is no difference on a Mac's disk."""
    base = free = portable_name(name)
    number = 1
    while free.lower() in taken:
        number += 1
        free = f"{base[: MAX_NAME - len(str(number)) - 1]}_{number}"
    taken.add(free.lower())
    return free
