"""Tables of the keys that a mapping may have, and reading a mapping by one."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from toolrun.core.diagnostics import quoted
from toolrun.core.errors import did_you_mean
from toolrun.core.messages import JsonObject
from toolrun.yamlfile import Place


class WrongKind(Exception):
    """A value is not of the kind that its key takes."""


class Kind(NamedTuple):
    expected: str
    schema: JsonObject
    convert: Callable[[Any, Place], Any]


class Key(NamedTuple):
    kind: Kind
    help: str
    nullable: bool = False  # providers' own examples write null for "not set"
    private: bool = False  # its value may be a secret, so no message repeats it


Keys = Mapping[str, Key]


def _only(expected: str, schema: JsonObject, accepts: Callable[[Any], bool]) -> Kind:
    def convert(value: Any, place: Place) -> Any:
        if not accepts(value):
            raise WrongKind
        return value

    return Kind(expected, schema, convert)


def one_of(*choices: str) -> Kind:
    return _only(" or ".join(map(quoted, choices)), {"enum": list(choices)}, lambda value: value in choices)


def _text(value: Any, place: Place) -> str:
    if isinstance(value, str):
        if "\0" in value:
            place.refuse(
                "text cannot hold a NUL character; to keep \\0 as it is, use single quotes", "bad-value"
            )
        return value
    if isinstance(value, int | float):
        return place.written()  # `shell: true` and `VERSION: 1.10` mean what they say
    raise WrongKind


def _texts(value: Any, place: Place) -> str | list[str]:
    if isinstance(value, list):
        return [_text(item, place.at(index)) for index, item in enumerate(value)]
    return _text(value, place)


def _text_by_name(value: Any, place: Place) -> dict[str, str]:
    if not isinstance(value, dict):
        raise WrongKind
    for name in value:
        if not name or not name.isprintable() or "=" in name or " " in name:
            place.at(name).refuse('this is not a name; write "NAME: value"', "bad-value", key=True)
    return {name: "" if item is None else _text(item, place.at(name)) for name, item in value.items()}


_SCALAR = {"type": ["string", "number", "boolean"]}
TEXT = Kind("text", _SCALAR, _text)
TEXTS = Kind("text or a list of texts", {"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]}, _texts)
TEXT_LIST = TEXTS._replace(
    convert=lambda value, place: _texts(value, place) if isinstance(value, list) else [_text(value, place)]
)
TEXT_BY_NAME = Kind(
    "a mapping of names to text",
    {"type": "object", "additionalProperties": {"type": ["string", "number", "boolean", "null"]}},
    _text_by_name,
)
FLAG = _only("true or false", {"type": "boolean"}, lambda value: isinstance(value, bool))
MAPPING = _only("a mapping", {"type": "object"}, lambda value: isinstance(value, dict))
LIST = _only("a list", {"type": "array"}, lambda value: isinstance(value, list))
ANYTHING = _only("anything", {}, lambda value: True)
SECONDS = _only(
    "a number of seconds above 0 and up to 1000000",
    {"type": "number", "exclusiveMinimum": 0, "maximum": 10**6},
    lambda value: type(value) in (int, float) and 0 < value <= 10**6,
)
NOT_NEGATIVE = _only(
    "a number, 0 or more",
    {"type": "number", "minimum": 0},
    lambda value: type(value) in (int, float) and value >= 0,
)
DOLLARS = _only(
    "a number of dollars above 0",
    {"type": "number", "exclusiveMinimum": 0},
    lambda value: type(value) in (int, float) and value > 0,
)
COUNT = _only(
    "a whole number above 0",
    {"type": "integer", "minimum": 1},
    lambda value: type(value) in (int, float) and value >= 1 and value == int(value),
)
RESULT = Kind(
    "text, or a JSON value",
    {"not": {"type": "null"}},
    lambda value, place: value if isinstance(value, dict | list) else _text(value, place),
)
FLAG_OR_TEXT = Kind(
    "true, false or text",
    _SCALAR,
    lambda value, place: value if isinstance(value, bool) else _text(value, place),
)


def read_mapping(
    mapping: JsonObject, keys: Keys, place: Place, unknown: Callable[[str, Keys], str]
) -> JsonObject:
    """The entries that are known and of the right kind. The others are refused, in `unknown`'s words."""
    values = {}
    for name, value in mapping.items():
        if (key := keys.get(name)) is None:
            place.at(name).refuse(unknown(name, keys), "unknown-key", key=True)
        elif value is not None or not key.nullable:
            try:
                values[name] = key.kind.convert(value, place.at(name))
            except WrongKind:
                message = f"{quoted(name)} must be {key.kind.expected}"
                place.at(name).refuse(
                    message if key.private else mismatch(quoted(name), key.kind, value), "bad-value"
                )
    return values


def mismatch(subject: str, kind: Kind, value: Any) -> str:
    message = f"{subject} must be {kind.expected}, but is {'empty' if value is None else quoted(value)}"
    if kind is TEXT and isinstance(value, dict | list):
        return f"{message}; put the whole value in quotes"
    if kind is MAPPING and isinstance(value, str) and lacks_space(value):
        return f"{message}; add a space after the colon"
    if isinstance(value, str) and "enum" in kind.schema:
        return message + did_you_mean(value, kind.schema["enum"])
    return message


def lacks_space(text: str) -> bool:
    """Whether text looks like `key:value`, which YAML reads as one string."""
    name, _, rest = text.partition(":")
    return name.lstrip("$").isidentifier() and bool(rest) and not rest.startswith((" ", "//"))
