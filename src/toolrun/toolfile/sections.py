"""Reading the parts of a tool: `parameters`, `format`, `handler` and `tests`."""

import os
from typing import Any

from toolrun.core.diagnostics import quoted
from toolrun.core.errors import did_you_mean
from toolrun.core.messages import JsonObject
from toolrun.core.placeholders import as_text
from toolrun.core.tool import NO_PARAMETERS, Allow, Grammar, HandlerSpec, ToolTest
from toolrun.handlers.base import BadSetting, HandlerKind
from toolrun.toolfile import fileformat
from toolrun.toolfile.fileformat import BLOCK_KINDS, read_keys
from toolrun.yamlfile import Place
from toolrun.yamlfile.keys import LIST, MAPPING, RESULT, mismatch

# Keywords that describe the root's properties by other means than `properties`.
_COMPOSING = frozenset(("$ref", "allOf", "anyOf", "oneOf"))
_EXCLUSIVE = {key: why for kind in reversed(BLOCK_KINDS.values()) for key, why in kind.exclusive.items()}
_HOLD_MAPPINGS = frozenset(
    (
        *("$defs", "definitions", "additionalProperties", "patternProperties", "propertyNames", "default"),
        *("unevaluatedProperties", "dependentRequired", "dependentSchemas", "if", "then", "else", "not"),
    )
)


def parameters(values: JsonObject, body: Place) -> tuple[Place | None, JsonObject]:
    """The schema's place, unless it is absent or refused, and the schema with its root completed."""
    key = "parameters" if "parameters" in values else "input_schema"
    if key == "parameters" and "input_schema" in values:
        body.at("input_schema").refuse('this repeats "parameters"; keep one', "duplicate-key", key=True)
    if not (schema := values.get(key)):
        return None, NO_PARAMETERS
    place = body.at(key)
    while problem := _root_problem(schema):
        name, message = problem
        place.at(name).refuse(message, "root-schema", key=isinstance(schema[name], dict))
        if not isinstance(schema.get("properties"), dict):
            return None, NO_PARAMETERS
        schema = {each: value for each, value in schema.items() if each != name}  # validate checks the rest
    if "type" not in schema:
        schema = {"type": "object", **schema}
    if "properties" not in schema and _COMPOSING.isdisjoint(schema):
        schema = {**schema, "properties": {}}
    return place, schema


def _root_problem(schema: JsonObject) -> tuple[str, str] | None:
    """The key to blame and the message, for a root that could not mean what its author wanted."""
    kind = schema.get("type", "object")
    if "properties" not in schema:
        for name, value in schema.items():
            is_stray = isinstance(value, dict) and name not in _HOLD_MAPPINGS and not name.startswith("x-")
            if (is_stray and kind != "array") or ("type" not in schema and value in ("string", "integer")):
                advice = (
                    did_you_mean(name, ["properties"]) or '; put it under "type: object" and "properties:"'
                )
                return name, f"{quoted(name)} declares no parameter here{advice}"
    if kind != "object":
        advice = 'write "type: object"' if "properties" in schema else "make this one of its properties"
        return "type", f"the arguments are always an object, not {quoted(kind)}; {advice}"
    if not isinstance(properties := schema.get("properties", {}), dict):
        message = mismatch('"properties"', MAPPING, properties)
        return "properties", f'{message}; write "NAME: {{type: ...}}" for each, or {{}} for none'
    if not isinstance(required := schema.get("required", []), list):
        return "required", mismatch('"required"', LIST, required) + "; write [NAME], or delete it"
    if not ("type" in schema or "properties" in schema or _COMPOSING.intersection(schema)):
        message = 'this declares no parameters; put them under "type: object" and "properties:"'
        return next(iter(schema)), message
    return None


def grammar(raw: JsonObject, place: Place) -> Grammar | None:
    values = read_keys(raw, fileformat.FORMAT, place)
    kind = values.get("type")
    if "grammar" in values:
        raw, place = values["grammar"], place.at("grammar")
        values = read_keys(raw, fileformat.GRAMMAR, place)
    if kind == "text":
        if raw.keys() & fileformat.GRAMMAR.keys():
            place.refuse('"type: text" takes no grammar; write "type: grammar"', "bad-value")
    elif missing := [key for key in fileformat.GRAMMAR if key not in raw]:
        place.refuse(f"a grammar needs {' and '.join(map(quoted, missing))}", "bad-value")
    elif "syntax" in values and "definition" in values:
        # A block scalar ends in a line break, which a regular expression would have to match.
        definition = values["definition"]
        return Grammar(
            values["syntax"], definition.rstrip("\n") if values["syntax"] == "regex" else definition
        )
    return None


def defaults(raw: JsonObject, place: Place) -> JsonObject:
    """A namespace's `handler`, when it only gives settings to the members."""
    values = _handler_keys(raw, place)
    for key in values.keys() & {*BLOCK_KINDS, "preview"}:
        place.at(key).refuse(f'a namespace with "tools" takes no "{key}" of its own', "bad-value", key=True)
    return values


def handler(
    raw: JsonObject, inherited: JsonObject, place: Place, folder: str, *, for_namespace: bool
) -> HandlerSpec | None:
    values = _handler_keys(raw, place)
    chosen = [key for key in raw if key in BLOCK_KINDS]
    if not chosen:
        if raw.keys() <= fileformat.HANDLER.keys():  # otherwise a misspelt key has been reported
            place.refuse('this handler has nothing to run; add "shell:", "python:" or "http:"', "no-handler")
        return None
    if (kind := BLOCK_KINDS[chosen[0]]).name not in values:
        return None
    merged = _inherit(inherited, values) if inherited else values
    try:
        _check_choice(chosen, values, for_namespace)
        settings = kind.settings({key: value for key, value in merged.items() if key in kind.keys})
        if "allow" in values and not settings.has_process:
            raise BadSetting(
                "allow", '"allow" confines a process on this machine, and this handler starts none'
            )
    except BadSetting as fault:
        place.at(*fault.steps).refuse(str(fault), "bad-value")
        return None
    source = values[kind.name] if isinstance(values[kind.name], str) else ""
    common = _common(merged, folder)
    return HandlerSpec(kind.name, source, folder, settings, **settings.defaults(common) | common)


def own_handler(kind: HandlerKind, values: JsonObject, place: Place, folder: str) -> HandlerSpec | None:
    """The handler of a tool whose `type` is its kind."""
    try:
        return HandlerSpec(kind.name, "", folder, kind.settings(values), **_common(dict(values), folder))
    except BadSetting as fault:
        place.at(*fault.steps).refuse(str(fault), "bad-value")
        return None


def _handler_keys(raw: JsonObject, place: Place) -> JsonObject:
    values = read_keys(raw, fileformat.HANDLER, place)
    if "allow" in values:
        rights = read_keys(values["allow"], fileformat.ALLOW, place.at("allow"))
        read, write = (tuple(rights.get(key, ())) for key in ("read", "write"))
        values["allow"] = Allow(read, write, rights.get("network", False))
    return values


def _check_choice(chosen: list[str], values: JsonObject, for_namespace: bool) -> None:
    kind = BLOCK_KINDS[chosen[0]]
    if chosen[1:]:
        message = f'a handler runs one thing, but this has "{kind.name}" and "{chosen[1]}"; keep one'
        raise BadSetting(chosen[1], message)
    if not "".join(values[kind.name]).strip():
        raise BadSetting(kind.name, f'"{kind.name}" is empty')
    if kind.lists_members and not for_namespace:
        raise BadSetting(kind.name, kind.lists_members)
    if "preview" in values and not kind.runs_code:
        raise BadSetting("preview", f'a preview is a script or a function, so "{kind.name}" cannot have one')
    for key in values:
        if key in _EXCLUSIVE and key not in kind.keys:
            raise BadSetting(key, _EXCLUSIVE[key])


def _inherit(inherited: JsonObject, own: JsonObject) -> JsonObject:
    settings = inherited | own
    for key in inherited.keys() & own.keys():
        if isinstance(own[key], dict):  # such as `env` and `headers`
            settings[key] = inherited[key] | own[key]
    if inherited.get("confirm"):
        settings["confirm"] = True  # no member opts out
    return settings


def _common(settings: JsonObject, folder: str) -> JsonObject:
    if "cwd" in settings:
        settings["cwd"] = _absolute(settings["cwd"], folder)
    if (names := settings.get("pass_env")) is not None:
        settings["pass_env"] = tuple(names.replace(",", " ").split() if isinstance(names, str) else names)
    if "max_output" in settings:
        settings["max_output"] = int(settings["max_output"])
    return {key: value for key, value in settings.items() if key in HandlerSpec._fields}


def _absolute(path: str, folder: str) -> str:
    return os.path.normpath(os.path.join(folder, os.path.expanduser(path.replace("\0", ""))))


def tests(raw: list[Any], place: Place, folder: str, *, of_agent: bool = False) -> tuple[ToolTest, ...]:
    """One for each entry, in order, also when it is refused."""
    return tuple(_test(item, place.at(index), folder, of_agent) for index, item in enumerate(raw))


def _test(raw: Any, place: Place, folder: str, of_agent: bool) -> ToolTest:
    if not isinstance(raw, dict):
        place.refuse(mismatch("a test", MAPPING, raw), "bad-value")
        return ToolTest(1, {})
    return _run_test(raw, place) if of_agent else _call_test(raw, place, folder)


def _run_test(raw: JsonObject, place: Place) -> ToolTest:
    values = read_keys(raw, fileformat.RUN_TEST, place)
    given = {
        name: as_text(None if result is None else RESULT.convert(result, place.at("given", name)))
        for name, result in values.get("given", {}).items()
    }
    expect = read_keys(values.get("expect", {}), fileformat.EXPECT_RUN, place.at("expect"))
    return ToolTest(
        place.file.line_of(raw),
        expect,
        values.get("args", None if "prompt" in values else {}),
        values.get("prompt"),
        given=given,
    )


def _call_test(raw: JsonObject, place: Place, folder: str) -> ToolTest:
    values = read_keys(raw, fileformat.TEST, place)
    if "args" in raw and "prompt" in raw:
        message = 'a test has "args" or "prompt", not both; the arguments you expect go under "expect"'
        place.at("args").refuse(message, "bad-value", key=True)
    keys = fileformat.EXPECT_CALL if "prompt" in raw else fileformat.EXPECT_RESULT
    return ToolTest(
        line=place.file.line_of(raw),
        expect=read_keys(values.get("expect", {}), keys, place.at("expect")),
        args=values.get("args") if raw.keys() & {"args", "prompt"} else {},
        prompt=values.get("prompt"),
        cwd=_absolute(values["cwd"], folder) if "cwd" in values else None,
        env=values.get("env", {}),
    )
