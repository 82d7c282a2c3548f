"""Which keywords, and how much schema, each provider's strict mode takes."""

from collections.abc import Callable, Iterable
from typing import Any

from toolrun.core.messages import JsonObject
from toolrun.schema import patterns
from toolrun.schema.walk import children, resolve, walk

_NUMBER_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")

# What a model should know of a value besides its shape. Any other keyword is dropped.
CONSTRAINTS = (
    _NUMBER_BOUNDS
    | {"enum", "default", "examples", "deprecated", "not", "if", "then", "else"}
    | {"pattern", "format", "minLength", "maxLength", "contentEncoding", "contentMediaType"}
    | {"minItems", "maxItems", "uniqueItems", "contains", "minContains", "maxContains"}
    | {"minProperties", "maxProperties", "propertyNames"}
    | {"dependentRequired", "dependentSchemas", "dependencies"}
)


def openai_keeps(keyword: str, value: Any) -> bool:
    """`default`, `minLength` and `maxLength` have been refused in the past, so they are not risked."""
    match keyword:
        case "enum":
            texts = (member for member in value if isinstance(member, str))
            return _are_scalars(value) and not any(mark in text for text in texts for mark in '\n\r"')
        case "format":
            return value in _FORMATS
        case "pattern":
            return _is_simple(value, {"lookaround", "backreference"})
    return (keyword in _NUMBER_BOUNDS or keyword in ("minItems", "maxItems")) and not isinstance(value, bool)


def anthropic_keeps(keyword: str, value: Any) -> bool:
    match keyword:
        case "enum":
            return _are_scalars(value)
        case "format":
            return value in (*_FORMATS, "uri")
        case "pattern":
            return _is_simple(value, {"lookaround", "backreference", "boundary"})
        case "minItems":
            return value in (0, 1)
    return keyword == "default"


def _are_scalars(members: list[Any]) -> bool:
    return not any(isinstance(member, dict | list) for member in members)


def _is_simple(pattern: str, refused: set[str]) -> bool:
    return not patterns.features(pattern) & refused and patterns.python_problem(pattern) is None


def openai_excess(strict: JsonObject) -> str | None:
    """The first of OpenAI's size limits that a rewritten schema is over."""
    nodes = [node for _, node in walk(strict)]
    names = [name for node in nodes for name in node.get("properties", ())]
    enums = [node["enum"] for node in nodes if "enum" in node]
    members = [member for enum in enums for member in enum]
    sizes = (
        (len(names), 5_000, "properties"),
        (
            _measure(strict, lambda node: "properties" in node or "items" in node, max),
            10,
            "levels of nesting",
        ),
        (len(members), 1_000, "enum values"),
        (_length([*names, *strict.get("$defs", ()), *members]), 120_000, "characters of names and values"),
        (
            max((_length(enum) for enum in enums if len(enum) > 250), default=0),
            15_000,
            "characters in an enum",
        ),
    )
    over = (
        f"it has {size:,} {what}, and the limit is {limit:,}" for size, limit, what in sizes if size > limit
    )
    return next(over, None)


def _length(values: Iterable[Any]) -> int:
    return sum(len(str(value)) for value in values)


class AnthropicBudget:
    """What is left of one request's allowance of strict tools, optional parameters and unions."""

    def __init__(self) -> None:
        self._left = [20, 24, 16]

    def admit(self, strict_schema: JsonObject) -> bool:
        """Whether this tool still fits. If so, it is counted."""
        cost = (1, _measure(strict_schema, _optionals, sum), _measure(strict_schema, _is_union, sum))
        left = [have - need for have, need in zip(self._left, cost, strict=True)]
        if min(left) >= 0:
            self._left = left
        return min(left) >= 0


def _optionals(node: JsonObject) -> int:
    return len(node.get("properties", ())) - len(node.get("required", ()))


def _is_union(node: JsonObject) -> bool:
    return "anyOf" in node or isinstance(node.get("type"), list)


def _measure(root: JsonObject, own: Callable[[JsonObject], int], combine: Callable[[list[int]], int]) -> int:
    """A total or a depth, with a definition counted wherever it is used, but not inside itself."""
    sizes: dict[int, int] = {}

    def size(node: JsonObject) -> int:
        if id(node) not in sizes:
            sizes[id(node)] = 0
            target = resolve(root, node.get("$ref"))
            parts = (
                [target[1]] if target else [child for steps, child in children(node) if steps[0] != "$defs"]
            )
            sizes[id(node)] = own(node) + combine([0, *map(size, parts)])
        return sizes[id(node)]

    return size(root)
