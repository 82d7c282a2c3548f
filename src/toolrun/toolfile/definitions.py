"""Reading the tools in one file. A fault is recorded and reading goes on, so one run shows them all."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolrun.core.diagnostics import quoted
from toolrun.core.errors import did_you_mean
from toolrun.core.messages import JsonObject
from toolrun.core.tool import FREE_TEXT_PARAMETERS, Namespace, Tool
from toolrun.handlers.kinds import KINDS
from toolrun.toolfile import fileformat, sections
from toolrun.toolfile.fileformat import NAME_PATTERN, read_keys
from toolrun.yamlfile import Place, YamlFile
from toolrun.yamlfile.keys import MAPPING, TEXT, Keys, mismatch

OWN_TYPES = ("function", "custom", "namespace", *fileformat.OWN_KINDS)
BUILTIN_TYPES = (
    *("web_search", "web_search_preview", "web_search_premium", "web_fetch", "file_search", "tool_search"),
    *("code_interpreter", "code_execution", "image_generation", "mcp", "mcp_toolset"),
)
_NAME = re.compile(NAME_PATTERN)


class Entry(NamedTuple):
    """A tool, and where its parts are written."""

    tool: Tool
    place: Place  # holds `handler` and `tests`
    body: Place  # holds what the model sees; deeper than `place` in Chat Completions' nested shape
    written: JsonObject  # the mapping at `body`
    schema: Place | None = None  # None when no usable schema is written
    is_group: bool = False  # a namespace itself, whose members follow it

    @property
    def has_unusable_schema(self) -> bool:
        return self.schema is None and any(self.written.get(key) for key in ("parameters", "input_schema"))


class _Parent(NamedTuple):
    namespace: Namespace
    defer_loading: bool
    handler: JsonObject  # defaults for the members' handlers


def read_entries(file: YamlFile, folder: str) -> Iterator[Entry]:
    if not any(document != [] for document in file.documents) and not file.diagnostics:
        message = 'this file defines no tool; add one, or start its name with "_" to have it skipped'
        file.diagnostics.append(file.at(1, 1, message, "no-tool"))
    for number, document in enumerate(file.documents):
        place = Place(file, number)
        if isinstance(document, list):
            for index, item in enumerate(document):
                yield from _read(item, place.at(index), folder, None)
        else:
            yield from _read(document, place, folder, None)


def _read(raw: Any, place: Place, folder: str, parent: _Parent | None) -> Iterator[Entry]:
    if not isinstance(raw, dict):
        place.refuse(mismatch("a tool", MAPPING, raw), "bad-value")
        return
    kind = raw.get("type", "custom" if "custom" in raw else "function")
    if kind == "custom" and "input_schema" in raw:  # Anthropic's word for an ordinary tool
        kind = "function"
    if kind in ("function", "custom"):
        yield _callable(raw, kind, place, folder, parent)
    elif problem := _type_problem(kind, raw, parent):
        place.at("type").refuse(problem, "unknown-type")
    elif kind in fileformat.OWN_KINDS:
        yield _of_own_kind(raw, kind, place, folder)
    elif kind == "namespace":
        yield from _namespace(raw, place, folder)
    else:
        yield _builtin(raw, place)


def _type_problem(kind: Any, raw: JsonObject, parent: _Parent | None) -> str | None:
    if not isinstance(kind, str) or not kind.strip():
        return mismatch('"type"', TEXT, kind) if not kind else '"type" must be a word, such as function'
    unknown = f"unknown tool type {quoted(kind)}"
    if kind == "object":
        return f'{unknown}; a JSON Schema goes under "parameters"'
    if kind not in OWN_TYPES + BUILTIN_TYPES and (near := _near_type(kind)):
        return f'{unknown}; did you mean "{near}"?'
    if parent:
        return f"a namespace holds only function and custom tools, not {quoted(kind)}"
    if kind not in OWN_TYPES and "handler" in raw:
        advice = did_you_mean(kind, OWN_TYPES) or '; for a tool of your own, delete "type"'
        return f"type {quoted(kind)} is taken for a provider's built-in tool, which has no handler{advice}"
    return None


def _near_type(kind: str) -> str | None:
    from difflib import get_close_matches

    stem = re.sub(r"_[0-9_]{8,10}$", "", kind)  # a dated version, such as web_search_20250305
    known = [name for name in OWN_TYPES + BUILTIN_TYPES if abs(len(name) - len(stem)) <= 2]
    near = get_close_matches(stem.strip().lower(), known, n=1, cutoff=0.8)
    return near[0] + kind[len(stem) :] if near and near[0] != stem else None


def _callable(raw: JsonObject, kind: str, place: Place, folder: str, parent: _Parent | None) -> Entry:
    keys = fileformat.FUNCTION if kind == "function" else fileformat.CUSTOM
    body, written, values = _unnest(raw, kind, keys, place)
    name = _name(values, written, body, parent)
    if "handler" not in raw and "handler" not in written:
        body.at("name").refuse(
            'this tool has no handler; add "handler:" with "shell:", "python:" or "http:"', "no-handler"
        )
    schema, parameters = (
        sections.parameters(values, body) if kind == "function" else (None, FREE_TEXT_PARAMETERS)
    )
    handler = None
    if "handler" in values:
        defaults = parent.handler if parent else {}
        handler = sections.handler(
            values["handler"], defaults, place.at("handler"), folder, for_namespace=False
        )
    tool = Tool(
        name=f"{parent.namespace.name}.{name}" if parent and name else name,
        kind="function" if kind == "function" else "custom",
        description=values.get("description", "").strip(),
        parameters=parameters,
        handler=handler,
        namespace=parent.namespace if parent else None,
        strict=values.get("strict"),
        defer_loading=values.get("defer_loading", parent.defer_loading if parent else False),
        grammar=sections.grammar(values["format"], body.at("format")) if "format" in values else None,
        tests=sections.tests(values["tests"], place.at("tests"), folder) if "tests" in values else (),
        path=place.file.path,
        line=place.file.line_of(raw),
        examples=_examples(values.get("input_examples")),
    )
    return Entry(tool, place, body, written, schema)


def _examples(written: object) -> tuple[JsonObject, ...]:
    """Any value loads, as it always has. One that is no mapping is taken as free-text input."""
    items = written if isinstance(written, list) else [written]
    return tuple(each if isinstance(each, dict) else {"input": each} for each in items if each is not None)


def _of_own_kind(raw: JsonObject, kind: str, place: Place, folder: str) -> Entry:
    values = read_keys(raw, fileformat.OWN_KINDS[kind], place)
    schema = None
    if "parameters" in values:
        schema, values["parameters"] = sections.parameters(values, place)
    values = (KINDS[kind].tool_defaults or {}) | values
    tool = Tool(
        name=_name(values, raw, place, None),
        description=values.get("description", "").strip(),
        parameters=values["parameters"],
        handler=sections.own_handler(KINDS[kind], values, place, folder),
        defer_loading=values.get("defer_loading", False),
        tests=sections.tests(values.get("tests", []), place.at("tests"), folder, of_agent=kind == "agent"),
        path=place.file.path,
        line=place.file.line_of(raw),
    )
    return Entry(tool, place, place, raw, schema)


def nested_keys(keys: Keys) -> tuple[Keys, Keys]:
    """The keys that stand outside and inside `function:` or `custom:` in Chat Completions' shape."""
    outside = {name: keys[name] for name in ("type", "handler", "tests", "defer_loading", "cache_control")}
    return outside, {name: key for name, key in keys.items() if name not in ("type", "handler", "tests")}


def _unnest(raw: JsonObject, kind: str, keys: Keys, place: Place) -> tuple[Place, JsonObject, JsonObject]:
    """The body's place, its mapping, and the values of all the tool's keys."""
    if not isinstance(inner := raw.get(kind), dict):
        return place, raw, read_keys(raw, keys, place)
    body = place.at(kind)
    outside, inside = nested_keys(keys)
    values = {}
    for mapping, own, at, move in ((raw, outside, place, "under"), (inner, inside, body, "beside")):
        misplaced = (mapping.keys() & keys.keys()) - own.keys()
        for name in misplaced:
            at.at(name).refuse(f'"{name}" goes {move} "{kind}"', "unknown-key", key=True)
        rest = {
            name: value for name, value in mapping.items() if name not in misplaced and value is not inner
        }
        values.update(read_keys(rest, own, at))
    return body, inner, values


def _name(values: JsonObject, written: JsonObject, body: Place, parent: _Parent | None) -> str:
    """The name, or nothing if it has none that can be used."""
    if "name" in values:
        name, subject, verb = values["name"], "the name", "write"
    elif "name" in written:
        return ""
    elif parent:
        body.refuse('a member of a namespace needs a "name"', "bad-name")
        return ""
    else:
        name = os.path.splitext(os.path.basename(body.file.path))[0]
        subject, verb = "the file's name", "add"
    if _NAME.fullmatch(name):
        return str(name)
    from unicodedata import normalize

    unaccented = re.sub("[\u0300-\u036f]", "", normalize("NFKD", name[:64]))
    better = "_".join(_NAME.findall(unaccented)) or "my_tool"
    message = (
        f'{subject} {quoted(name)} may hold only ASCII letters, digits, "_" and "-"; {verb} "name: {better}"'
    )
    body.at("name").refuse(message, "bad-name")
    return ""


def _namespace(raw: JsonObject, place: Place, folder: str) -> Iterator[Entry]:
    values = read_keys(raw, fileformat.NAMESPACE, place)
    tool = Tool(
        name=_name(values, raw, place, None),
        kind="server",
        description=values.get("description", "").strip(),
        defer_loading=values.get("defer_loading", False),
        path=place.file.path,
        line=place.file.line_of(raw),
    )
    handler, at = values.get("handler", {}), place.at("handler")
    if any(key in KINDS and KINDS[key].lists_members for key in handler):
        if "tools" in raw:
            message = 'the members come from the MCP server; delete "tools", and narrow them with --only'
            place.at("tools").refuse(message, "bad-value", key=True)
        spec = sections.handler(handler, {}, at, folder, for_namespace=True)
        yield Entry(tool._replace(handler=spec), place, place, raw)
        return
    if not raw.get("tools"):
        place.at("tools").refuse('a namespace needs "tools", or a handler with "mcp"', "no-tool")
    yield Entry(tool, place, place, raw, is_group=True)
    parent = _Parent(
        Namespace(tool.name, tool.description), tool.defer_loading, sections.defaults(handler, at)
    )
    for index, member in enumerate(values.get("tools", ())):
        yield from _read(member, place.at("tools", index), folder, parent)


def _builtin(raw: JsonObject, place: Place) -> Entry:
    labels = (raw.get(key) for key in ("name", "server_label", "mcp_server_name", "type"))
    description = raw.get("description") or raw.get("server_description")
    if "tests" in raw:
        place.at("tests").refuse(
            "a built-in tool runs at the provider, and takes no tests", "unknown-key", key=True
        )
    filled = read_keys(
        {key: raw[key] for key in raw.keys() & fileformat.BUILTIN.keys()}, fileformat.BUILTIN, place
    )
    tool = Tool(
        name=next(label for label in labels if label and isinstance(label, str)),
        kind="builtin",
        description=description if isinstance(description, str) else "",
        definition=raw | filled,
        path=place.file.path,
        line=place.file.line_of(raw),
    )
    return Entry(tool, place, place, raw)
