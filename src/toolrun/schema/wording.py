"""What is wrong with a value, in a short sentence that says how to put it right."""

import json
from collections.abc import Collection, Iterable
from typing import Any

from jsonschema import ValidationError

from toolrun.core.errors import did_you_mean
from toolrun.core.messages import JsonObject
from toolrun.schema.check_time import tick
from toolrun.schema.formats import FORMATS
from toolrun.schema.walk import Where, dotted, types_of

_SHOWN_CHARACTERS = 80
_SHOWN_CHOICES = 20
_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}
_SIZES = {"Length": "character", "Items": "item", "Properties": "key"}
_KIND_KEYWORDS = ("type", "enum", "const", *_BOUNDS)  # what `_expected` puts into words

# What was said of each rival at each place. Under a recursive union, the same ones come up again and again.
_Told = dict[tuple[int, Where], str]


def explain(error: ValidationError, whole: str) -> str:
    """`whole` is what to call the value itself, as opposed to a part of it."""
    return _explain(error, whole, (), {})


def _explain(error: ValidationError, whole: str, above: Where, told: _Told) -> str:
    tick()
    where = (*above, *error.relative_path)  # not `absolute_path`: several errors may share one rival
    node = error.schema if isinstance(error.schema, dict) else {}
    if error.validator == "additionalProperties":
        return unknown_name(where, node.get("properties", ()), node.get("patternProperties", ()))
    subject = show(dotted(where)) if where else whole
    if "propertyNames" in error.relative_schema_path and isinstance(error.instance, str):
        subject = f"each name in {subject}"
    # Some servers hide defaults, bounds and references from the model, so nothing is taken as known.
    default = f" (its default is {show(node['default'])})" if "default" in node else ""
    if error.context:
        return _no_branch_fits(error.context, subject, whole, where, told) + default
    demand = _demand(str(error.validator), error.validator_value, error.instance, node)
    return f"{subject} {demand}{'' if error.validator == 'required' else default}"


def unknown_name(where: Where, known: Collection[str], patterns: Collection[str] = ()) -> str:
    advice = did_you_mean(str(where[-1]), known)
    if not advice:
        choices = [*map(show, known), *(f"a name that matches {pattern}" for pattern in patterns)]
        advice = f"; use only {_either(choices)}" if choices else "; none is taken"
    return f"{show(dotted(where))} is not a known name{advice}"


def show(value: Any, limit: int = _SHOWN_CHARACTERS) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= limit else f"{text[: limit - 20]}...{text[-17:]}"


def _demand(keyword: str, rule: Any, value: Any, node: JsonObject) -> str:
    if keyword in _KIND_KEYWORDS:
        return f"must be {_expected(node)}, but was {show(value)}{_near_choice(value, node)}"
    if unit := _SIZES.get(keyword[3:]) if keyword[:3] in ("min", "max") else None:
        bound = "at least" if keyword.startswith("min") else "at most"
        return f"must have {bound} {rule} {unit}{'s' * (rule != 1)}, but has {len(value)}"
    match keyword:
        case "required":
            return "is required"
        case "pattern":
            return f"must match the pattern {rule[:300]}, but was {show(value)}"
        case "format":
            wanted, example, _ = FORMATS[rule]
            return f"must be {wanted}, such as {show(example)}, but was {show(value)}"
        case "multipleOf":
            return f"must be a multiple of {rule}, but was {show(value)}"
        case "uniqueItems":
            return "must not hold the same item twice"
        case "items":
            return f"must have at most {len(node.get('prefixItems', ()))} items, but has {len(value)}"
        case "dependentRequired":
            pairs = ((name, other) for name in rule if name in value for other in rule[name])
            name, other = next(pair for pair in pairs if pair[1] not in value)
            return f"must have {show(other)} along with {show(name)}"
        case "oneOf":
            return f"must fit only one of {show(rule, 300)}, but fits several"
        case "not" if rule:
            return f"must not fit {show(rule, 300)}"
        case "not" | "None":
            return "is not allowed"
    related = {key: node[key] for key in node if key == keyword or key.lower().endswith("contains")}
    return f"must satisfy {show(related, 300)}, but was {show(value)}"


def _no_branch_fits(rivals: list[Any], subject: str, whole: str, above: Where, told: _Told) -> str:
    places = {(*above, *rival.relative_path) for rival in rivals}
    if len(places) == 1 and all(rival.validator in _KIND_KEYWORDS for rival in rivals):
        subject = show(dotted(where)) if (where := places.pop()) else whole
        expected = _either(_expected(rival.schema) for rival in rivals)
        return f"{subject} must be {expected}, but was {show(rivals[0].instance)}"
    for rival in rivals[:5]:
        if (id(rival), above) not in told:
            told[id(rival), above] = _explain(rival, whole, above, told)
    reasons = list(dict.fromkeys(told[id(rival), above] for rival in rivals[:5]))
    if len(reasons) == 1:
        return reasons[0]
    return f"{subject} must fit one of several forms: either {'; or '.join(reasons)}"[:1000]


def _expected(node: JsonObject) -> str:
    if "const" in node:
        return show(node["const"])
    if "enum" in node:
        return _either(map(show, node["enum"]))
    kinds = _either(
        name if name == "null" else f"{'an' if name[0] in 'aeiou' else 'a'} {name}"
        for name in types_of(node) or ["number"]
    )
    if kinds == "an object" and isinstance(names := node.get("properties"), dict) and names:
        return f"an object with the keys {show(list(names), 300)}"
    if kinds == "a string" and "pattern" in node:
        return f"a string that matches {node['pattern'][:300]}"
    if "minimum" in node and "maximum" in node:
        return f"{kinds} from {node['minimum']} to {node['maximum']}"
    bounds = " and ".join(f"{words} {node[key]}" for key, words in _BOUNDS.items() if key in node)
    return f"{kinds} that is {bounds}" if bounds else kinds


def _near_choice(value: Any, node: JsonObject) -> str:
    choices = [choice for choice in node.get("enum", ()) if isinstance(choice, str)]
    return did_you_mean(value, choices) if isinstance(value, str) and value not in choices else ""


def _either(choices: Iterable[str]) -> str:
    *most, last = list(dict.fromkeys(choices)) or ["nothing"]
    if len(most) > _SHOWN_CHOICES:
        most, last = most[:_SHOWN_CHOICES], f"one of {len(most) + 1 - _SHOWN_CHOICES} more"
    return f"{', '.join(most)} or {last}" if most else last
