"""Schemas that are not valid, or do not say what their author meant."""

import re
from functools import lru_cache
from typing import Any

from toolrun.core.diagnostics import quoted
from toolrun.core.errors import did_you_mean
from toolrun.lint.rule import Findings, error, finding, on_schema, on_tool, warning
from toolrun.lint.subjects import Node, Subject
from toolrun.schema import keywords, patterns
from toolrun.schema.keywords import IN_PLACE, KEYWORDS, TYPES
from toolrun.schema.walk import children
from toolrun.yamlfile.keys import lacks_space

_OTHER_TYPE_NAMES = {
    **dict.fromkeys(("str", "text", "char", "date", "datetime", "path", "enum"), "string"),
    **dict.fromkeys(("int", "long"), "integer"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **dict.fromkeys(("list", "tuple", "set", "arraylist"), "array"),
    **dict.fromkeys(("dict", "map", "hashmap"), "object"),
    "bool": "boolean",
    "none": "null",
}
_OTHER_KEYWORDS = {
    "optional": 'a property is optional unless its parent lists it in "required"',
    "nullable": 'to allow null, add "null" to the type',
    **dict.fromkeys(("choices", "options", "values"), 'did you mean "enum"?'),
    "min": 'did you mean "minimum"?',
    "max": 'did you mean "maximum"?',
    "regex": 'did you mean "pattern"?',
    "additionalItems": 'use "prefixItems" for the positions, and "items" for the rest',
}
_HARMLESS = ("example", "discriminator", "propertyOrdering", "enumNames")  # OpenAPI's and generators'
_TYPE_OF_KEYWORD = {
    **dict.fromkeys(("minLength", "maxLength", "pattern"), "string"),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"), "number"),
    **dict.fromkeys(("items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains"), "array"),
    **dict.fromkeys(("minContains", "maxContains", "unevaluatedItems"), "array"),
    **dict.fromkeys(("properties", "required", "patternProperties", "propertyNames"), "object"),
    **dict.fromkeys(("minProperties", "maxProperties", "dependentRequired", "dependentSchemas"), "object"),
    **dict.fromkeys(("additionalProperties", "unevaluatedProperties"), "object"),
}
_BOUNDS = (
    {"string": "minLength", "number": "minimum", "array": "minItems", "object": "minProperties"},
    {"string": "maxLength", "number": "maximum", "array": "maxItems", "object": "maxProperties"},
)
_URI_PART = r"(?:[\w.~!$&'()*+,;=:@/?-]|%[0-9A-Fa-f]{2})*"
_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*:"
# RFC 3986. Without a scheme, the first segment has no colon.
_URI_REFERENCE = rf"(?:{_SCHEME}(?://\[[\w:.]+\])?|(?![^/?#]*:)){_URI_PART}(?:#{_URI_PART})?"


@on_schema("invalid-schema")
def invalid_keyword(node: Node) -> Findings:
    """A JSON Schema keyword has a value that it does not take."""
    for keyword in keywords.malformed(node.schema):
        value, shape = node.schema[keyword], KEYWORDS[keyword]
        if keyword == "type":
            yield from _bad_types(node, value)
        elif shape is keywords.SCHEMA_BY_NAME and isinstance(value, dict):
            for name, member in value.items():
                if not keywords.is_schema(member):
                    yield error(node.at(keyword, name), _not_a_schema(name, member))
        else:
            advice = _advice(node, keyword, value)
            shown = "empty" if value is None else quoted(value)
            yield error(node.at(keyword), f'"{keyword}" must be {shape.expected}, but is {shown}{advice}')
    if node.schema.get("enum") == []:
        yield error(node.at("enum"), '"enum" is empty, so no value is allowed; list the values or delete it')


def _bad_types(node: Node, value: Any) -> Findings:
    names = value if isinstance(value, list) else [value]
    for index, name in enumerate(names):
        if name not in TYPES:
            yield error(node.at("type", index), _bad_type(name))
    if all(name in TYPES for name in names):
        yield error(node.at("type"), f'"type" must be {KEYWORDS["type"].expected}')


def _bad_type(name: Any) -> str:
    if name is None:
        return 'the type is empty, or an unquoted null; for the null type, write "null" in quotes'
    word = str(name).partition("[")[0].strip().lower()
    if word in _OTHER_TYPE_NAMES:
        return f'{quoted(name)} is not a JSON Schema type; write "{_OTHER_TYPE_NAMES[word]}"'
    advice = (
        "; name the types meant, such as [string, number]" if word == "any" else did_you_mean(word, TYPES)
    )
    return f"{quoted(name)} is not a JSON Schema type{advice or '; use one of ' + ', '.join(TYPES)}"


def _not_a_schema(name: str, value: Any) -> str:
    message = f"{quoted(name)} must be a schema, but is {'empty' if value is None else quoted(value)}"
    if name == "required" and isinstance(value, list):
        return f'{message}; if it lists the required properties, indent it level with "properties"'
    if isinstance(value, str) and lacks_space(value):
        return f"{message}; add a space after the colon"
    return f"{message}; write {{type: {value if value in TYPES else 'string'}}} or the like"


def _advice(node: Node, keyword: str, value: Any) -> str:
    if keyword == "required" and isinstance(value, bool):
        name = quoted(node.path[-1]) if node.path else "it"
        return f'; list {name} in the "required" of its parent instead' if value else "; delete it"
    if value is None and keyword in ("$ref", "description", "pattern"):
        return '; a value that starts with "#" needs quotes'
    if keyword == "items" and isinstance(value, list):
        return '; for a fixed position each, use "prefixItems"'
    if keyword.startswith("exclusive") and isinstance(value, bool):
        return "; give the bound itself here"
    if KEYWORDS[keyword] is keywords.TEXT:
        return "; put it in quotes"
    if isinstance(value, str) and lacks_space(value):
        return "; add a space after the colon"
    return "; write it as [a, b]" if keyword in ("enum", "required") and isinstance(value, str) else ""


@on_schema("unknown-keyword")
def unknown_keyword(node: Node) -> Findings:
    """A schema has a key that JSON Schema ignores: a misspelt keyword, or the rest of an unquoted text."""
    for key, value in node.schema.items():
        if key in KEYWORDS or key in _HARMLESS or key.startswith("x-"):
            continue
        if value is None and lacks_space(key):
            yield error(node.at(key), f"{quoted(key)} needs a space after the colon", key=True)
        elif value is None and getattr(node.at().node(), "flow_style", False):
            message = (
                f"{quoted(key)} became a key, because a comma ends a value inside {{...}}; quote the text"
            )
            yield error(node.at(key), message, key=True)
        elif key != "nullable" or node.subject.targets != {"gemini"}:
            advice = _nearest_keyword(key)
            if not advice and isinstance(value, dict) and "type" in value:
                advice = '; if it is a property, put it under "properties"'
            yield warning(node.at(key), f"{quoted(key)} is not a keyword and has no effect{advice}", key=True)


@lru_cache
def _nearest_keyword(key: str) -> str:
    return f"; {_OTHER_KEYWORDS[key]}" if key in _OTHER_KEYWORDS else did_you_mean(key, KEYWORDS)


@on_schema("inapplicable-keyword", *_TYPE_OF_KEYWORD)
def inapplicable_keyword(node: Node) -> Findings:
    """A keyword has no effect on the schema's type, such as `items` on a string."""
    declared = node.schema.get("type")
    for keyword, value in node.schema.items():
        if (needed := _TYPE_OF_KEYWORD.get(keyword, declared)) == declared:
            continue
        types = {"number" if name == "integer" else name for name in node.types}
        if needed in types or not types or not types.issubset(TYPES):
            continue
        if not node.parent or not KEYWORDS[keyword].accepts(value):  # another rule says more
            continue
        if keyword == "additionalProperties" and value is False:  # generators put it everywhere
            continue
        bounds = [each[name] for each in _BOUNDS if keyword in each.values() for name in types & each.keys()]
        if bounds:
            advice = f'did you mean "{min(bounds)}"?'
        elif "array" in types:
            advice = 'if it is meant for each item, move it under "items"'
        else:
            advice = f'write "type: {needed}", or delete it'
        message = f'"{keyword}" has no effect on the type {" or ".join(node.types)}; {advice}'
        yield warning(node.at(keyword), message, key=True)


@on_schema("bad-uri", "$id", "$schema")
def bad_uri(node: Node) -> Findings:
    """An `$id` or a `$schema` is not a URI, for which some providers refuse the request."""
    for keyword, pattern in (("$id", _URI_REFERENCE), ("$schema", rf"(?={_SCHEME}){_URI_REFERENCE}")):
        value = node.schema.get(keyword)
        if (
            isinstance(value, str)
            and KEYWORDS[keyword].accepts(value)
            and not re.fullmatch(pattern, value, re.ASCII)
        ):
            message = f"{quoted(value)} is not a URI, so some providers refuse the tool; correct or delete it"
            yield warning(node.at(keyword), message)


@on_schema("unknown-required", "required")
def unknown_required(node: Node) -> Findings:
    """`required` names something that is not a property."""
    required, properties = node.schema["required"], node.schema.get("properties", {})
    if not isinstance(required, list) or not isinstance(properties, dict):
        return
    missing = [
        (i, name) for i, name in enumerate(required) if isinstance(name, str) and name not in properties
    ]
    if (
        not missing
        or node.keyword in IN_PLACE
        or node.schema.keys() & {"$ref", "patternProperties", *IN_PLACE}
    ):
        return  # its properties may be declared elsewhere
    is_open = node.schema.get("additionalProperties", node.parent is not None and not properties)
    for count, (index, name) in enumerate(missing):
        advice = did_you_mean(name, properties) if count < 20 else ""
        message = (
            f"{quoted(name)} is required but is not a property{advice or '; declare it, or remove it here'}"
        )
        is_error = is_open is False or "gemini" in node.subject.targets
        yield finding(node.at("required", index), message, is_error=is_error)


@on_schema("bad-ref", "$ref", "$dynamicRef")
def bad_reference(node: Node) -> Findings:
    """A `$ref` points at nothing, outside the schema, or only back at itself."""
    keyword = "$ref" if "$ref" in node.schema else "$dynamicRef"
    reference, root = node.schema[keyword], node.subject.tool.parameters
    if not isinstance(reference, str) or (keyword == "$dynamicRef" and reference.startswith("#")):
        return
    if node.subject.follow(reference) is not None:
        return
    if reference.startswith("#"):
        holders = (key for key in ("$defs", "definitions") if isinstance(root.get(key), dict))
        near = did_you_mean(reference, [f"#/{key}/{name}" for key in holders for name in root[key]][:200])
        advice = near or '; define it under "$defs" in "parameters"'
        yield error(node.at(keyword), f"{quoted(reference)} points at no schema{advice}")
    else:
        message = f'{quoted(reference)} is outside this schema and is never opened; copy it into "$defs"'
        yield error(node.at(keyword), message)


@on_tool("bad-ref")
def circular_reference(subject: Subject) -> Findings:
    from graphlib import CycleError, TopologicalSorter

    referring = {id(node.schema): node for node in subject.nodes if "$ref" in node.schema}
    if not referring:
        return
    same_value: TopologicalSorter[int] = TopologicalSorter()
    for node in subject.nodes:
        parts = [child for steps, child in children(node.schema) if steps[0] in IN_PLACE]
        same_value.add(id(node.schema), *map(id, parts), id(subject.follow(node.schema.get("$ref"))))
    try:
        same_value.prepare()
    except CycleError as cycle:
        node = next(referring[member] for member in cycle.args[1] if member in referring)
        yield error(
            node.at("$ref"), 'this reference leads back to itself; recurse through "properties" or "items"'
        )


@on_schema("bad-pattern", "pattern", "patternProperties")
def bad_pattern(node: Node) -> Findings:
    """A `pattern` is not a regular expression, or not one that OpenAI accepts."""
    by_name = node.schema.get("patternProperties")
    found = (
        [(name, node.at("patternProperties", name)) for name in by_name] if isinstance(by_name, dict) else []
    )
    if isinstance(node.schema.get("pattern"), str):
        found.append((node.schema["pattern"], node.at("pattern")))
    for pattern, place in found:
        if problem := patterns.problem(pattern):
            yield error(place, f"this is not a regular expression: {problem}")
        elif "openai" in node.subject.targets and (problem := patterns.python_problem(pattern)):
            yield error(
                place, f"OpenAI refuses patterns that Python cannot compile ({problem}); rewrite that part"
            )
        elif any(char in pattern for char in "\a\b\x1b"):
            yield warning(
                place, "double quotes made a control character of a backslash here; use single quotes"
            )
