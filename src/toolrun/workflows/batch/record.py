"""A row as its file has it, and how its fields are found by name."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

from toolrun.core.errors import did_you_mean
from toolrun.core.messages import JsonObject

_MAX_LISTED = 30


class BadRow(Exception):
    """What is wrong with one row."""


class Unreadable(Exception):
    """A fault after which no more of the file can be read."""

    def __init__(self, place: int | str, message: str) -> None:
        super().__init__(message)
        self.place = place


class Record(NamedTuple):
    place: int | str  # for messages: a line, or an item of an array
    number: int  # its id, unless a field gives one
    fields: JsonObject
    fault: str = ""


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """What the spellings of a name have in common: `Order ID`, `order_id` and `orderId` are one."""
    return "_" * name.startswith("_") + plain_name(name).replace("_", "").casefold()  # `_id` is not `id`


def plain_name(name: str) -> str:
    """A spelling that can stand in a placeholder: `Order #` gives `Order_number`."""
    name = unicodedata.normalize("NFKC", name).replace("#", " number").replace("%", " percent")
    return "_".join(re.findall(r"\w+", name))


def key_of(name: str, fields: JsonObject) -> str | None:
    """The field that a name means. Raises BadRow if it could be several."""
    return name if name in fields else _other_spelling(name, tuple(fields))


@lru_cache(maxsize=256)
def _other_spelling(name: str, keys: tuple[str, ...]) -> str | None:
    found = [key for key in keys if folded(key) == folded(name)]
    if len(found) > 1:
        raise BadRow(f'"{name}" could be any of {listed(found)}; rename all but one')
    return found[0] if found else None


def value_at(name: str, fields: JsonObject) -> Any:
    """A field's value, where `a.b` reaches into an object. Raises BadRow if there is none."""
    if (key := key_of(name, fields)) is not None:
        return fields[key]
    outer, _, rest = name.partition(".")
    if rest and isinstance(inner := fields.get(outer), dict):
        return value_at(rest, inner)
    raise BadRow(no_field(name, fields) + did_you_mean(name, fields))


def no_field(name: str, keys: Collection[str]) -> str:
    return f'there is no "{name}" among its fields ({listed(keys) or "none"})'


def listed(names: Collection[str]) -> str:
    shown = [f'"{name[:60]}"' for name in list(names)[:_MAX_LISTED]]
    return ", ".join(shown + ["…"] * (len(names) > _MAX_LISTED))


def parse_json(text: str) -> Any:
    """Raises ValueError."""
    import jiter

    return jiter.from_json(text.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
