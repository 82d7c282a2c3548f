"""JSON arguments as the types that a function asks for, and its result as text."""

from __future__ import annotations

import json
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def is_a(kind: Any, module: str, name: str) -> bool:
    """`issubclass` without the import: if no handler has loaded the module, nothing can be of its class."""
    base = getattr(sys.modules.get(module), name, None)
    return base is not None and isinstance(kind, type) and issubclass(kind, base)


def is_union(hint: Any) -> bool:
    origin = getattr(hint, "__origin__", hint)
    return str(origin) == "typing.Union" or type(hint).__name__ in ("UnionType", "Union")


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=as_json)


def as_json(value: Any) -> Any:
    kind = type(value)
    if hasattr(kind, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(kind, "__dataclass_fields__"):
        return {field.name: getattr(value, field.name) for field in sys.modules["dataclasses"].fields(value)}
    if is_a(kind, "enum", "Enum"):
        return value.value
    if hasattr(kind, "isoformat"):
        return value.isoformat()
    if hasattr(kind, "tolist"):
        return value.tolist()
    if is_written_as_text(kind):
        return str(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    raise TypeError(f"a value of type {kind.__name__} is not JSON; return text, numbers, lists or dicts")


def is_written_as_text(kind: Any) -> bool:
    return is_a(kind, "pathlib", "PurePath") or is_a(kind, "uuid", "UUID") or is_a(kind, "decimal", "Decimal")


def convert_fields(values: dict[str, Any], owner: Any) -> dict[str, Any]:
    """Convert `values` by the annotations of a function, or of a class and its bases."""
    converted = dict(values)
    for each in reversed(getattr(owner, "__mro__", [owner])):
        module = sys.modules.get(getattr(each, "__module__", ""))
        scope = getattr(each, "__globals__", getattr(module, "__dict__", {}))
        try:
            hints = getattr(each, "__annotations__", {})
        except NameError:  # from 3.14 on, they are evaluated here
            continue
        converted.update(
            {name: convert(values[name], hints[name], scope) for name in values if name in hints}
        )
    return converted


def convert(value: Any, hint: Any, scope: dict[str, Any]) -> Any:
    """A JSON value as an instance of the annotated type. What is not understood stays as it is."""
    hint = evaluate(hint, scope)
    origin, parts = getattr(hint, "__origin__", hint), getattr(hint, "__args__", ())
    if value is None or hint is type(value):
        return value
    if is_union(hint):
        return convert_union(value, [evaluate(part, scope) for part in parts], scope)
    if hasattr(origin, "model_validate"):
        return origin.model_validate_json(json.dumps(value))  # a strict model takes a date only from JSON
    if is_a(origin, "enum", "Enum"):
        return origin(value)
    if isinstance(value, dict):
        return convert_object(value, origin, parts, scope)
    if isinstance(value, list):
        fixed = origin is tuple and len(parts) == len(value) and ... not in parts
        hints = parts if fixed else (parts[:1] or (None,)) * len(value)
        items = [convert(item, hints[index], scope) for index, item in enumerate(value)]
        return origin(items) if origin in (tuple, set, frozenset) else items
    if hasattr(origin, "fromisoformat"):
        return origin.fromisoformat(value.replace("Z", "+00:00"))
    return origin(str(value)) if is_written_as_text(origin) else value


def convert_object(value: dict[str, Any], origin: Any, parts: tuple[Any, ...], scope: dict[str, Any]) -> Any:
    if hasattr(origin, "__dataclass_fields__") or hasattr(origin, "__total__"):  # or a TypedDict
        return origin(**convert_fields(value, origin))
    if len(parts) != 2:
        return value
    key_type = evaluate(parts[0], scope)
    return {
        int(key) if key_type is int else convert(key, key_type, scope): convert(item, parts[1], scope)
        for key, item in value.items()
    }


def convert_union(value: Any, hints: list[Any], scope: dict[str, Any]) -> Any:
    """The first member that makes something of the value, unless one takes it as it is."""
    if type(value) in hints:
        return value
    errors = []
    for hint in hints:
        try:
            converted = convert(value, hint, scope)
        except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
            errors.append(error)
        else:
            if converted is not value and (type(converted) is not list or repr(converted) != repr(value)):
                return converted
    if errors and len(errors) == len([hint for hint in hints if hint is not type(None)]):
        raise errors[0]
    return value


def evaluate(hint: Any, scope: dict[str, Any]) -> Any:
    """The type behind a quoted annotation, `Annotated`, `NotRequired` or a `type` alias."""
    hint = getattr(hint, "__forward_arg__", hint)
    if isinstance(hint, str):
        try:
            found = eval(hint, scope)
        except Exception:  # a name that only type checkers see, or syntax that is too new for this Python
            return None
        return None if found == hint else evaluate(found, scope)
    if hasattr(hint, "__metadata__") or str(getattr(hint, "__origin__", "")).endswith("Required"):
        return evaluate(hint.__args__[0], scope)
    return evaluate(hint.__value__, scope) if type(hint).__name__ == "TypeAliasType" else hint
