"""A whole document as drafts: a namespace for each group of operations."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from toolrun.core import urls
from toolrun.core.diagnostics import quoted
from toolrun.core.errors import UsageError, did_you_mean
from toolrun.core.messages import JsonObject
from toolrun.core.names import MAX_NAME
from toolrun.core.spelling import option
from toolrun.importer.draft import ApiChoices, Draft, refused
from toolrun.importer.openapi import words
from toolrun.importer.openapi.access import Access, server_of
from toolrun.importer.openapi.document import Document, Unusable, listed, mapping, text
from toolrun.importer.openapi.groups import FEW, grouped
from toolrun.importer.openapi.operations import Operation, read_operations
from toolrun.importer.openapi.requests import request_of
from toolrun.importer.openapi.schemas import ApiSchemas
from toolrun.toolfile.inventory import inventory
from toolrun.toolfile.load import load_files

_LONGEST_NAMESPACE = 32
_ROOMY = 60_000  # characters of tools that may be in every request


class _Group(NamedTuple):
    name: str
    operations: dict[str, Operation]  # by the tool's name


def read_api(document: Document, folder: str, choices: ApiChoices) -> list[Draft]:
    operations = _operations(document)
    name = _checked_name(choices.name) or words.api_name(
        text(mapping(document.root.get("info")).get("title"))
    )
    server = _checked_server(choices.server)
    # Named before any is left out, so that a tool's name does not depend on `only`.
    groups = _chosen(list(_named(name, operations)), choices.only)
    servers = {server} if server else set(map(server_of, operations))
    taken = _others_variables(folder, servers, is_named=bool(choices.name))
    writer = _Writer(document, Access(document, operations, name, server, taken))
    drafts = [draft for group in groups for draft in writer.drafts(group)]
    tools = [tool for draft in drafts if draft.definition for tool in draft.definition["tools"]]
    if len(tools) > FEW or len(json.dumps(tools)) > _ROOMY:
        drafts = list(map(_deferred, drafts))
    if drafts[0].definition:
        drafts[0] = drafts[0]._replace(
            notes=[*drafts[0].notes, *_general_notes(document, operations, server)]
        )
    return drafts


def _general_notes(document: Document, operations: list[Operation], server: str) -> Iterator[str]:
    if hooks := list(mapping(document.root.get("webhooks"))):
        names = ", ".join(hooks[:5]) + (f" and {len(hooks) - 5} more" if hooks[5:] else "")
        yield f"webhooks are left out, since the API sends them and takes none: {names}"
    own_path, path = (re.sub(r"^[^/]*//[^/]*", "", url) for url in (server_of(operations[0]), server))
    if server and own_path.startswith("/") and not path:
        yield f"{option('server')} replaces the whole base URL, which in the document ends in {own_path}"


def _operations(document: Document) -> list[Operation]:
    try:
        operations = list(read_operations(document))
    except Unusable as reason:
        raise UsageError(f"{document.label}: {reason}") from None
    if not operations:
        raise UsageError(f'{document.label} holds no tool to import: it has no operation under "paths"')
    return operations


def _checked_name(name: str) -> str:
    if name and not re.fullmatch(rf"[A-Za-z][A-Za-z0-9_-]{{0,{_LONGEST_NAMESPACE - 9}}}", name):
        rule = f'a letter and then up to {_LONGEST_NAMESPACE - 9} letters, digits, "_" and "-"'
        raise UsageError(f"{option('name')} takes {rule}, not {quoted(name)}")
    return name


def _checked_server(url: str) -> str:
    if url and urls.secrets_in(url):
        message = f"{option('server')} seems to hold a secret, which does not belong in a tool file"
        raise UsageError(message, "leave it out, and add `basic_auth` or `query` to the files")
    return url and urls.checked(url, option("server")).rstrip("/")


def _named(api: str, operations: list[Operation]) -> Iterator[_Group]:
    namespaces: set[str] = set()
    for label, members in grouped(operations):
        label = words.squeezed(
            f"{label}_".removeprefix(f"{api}_").rstrip("_"), _LONGEST_NAMESPACE - len(api) - 1
        )
        namespace = words.numbered(f"{api}_{label}" if label else api, namespaces, _LONGEST_NAMESPACE + 8)
        room, taken, named = MAX_NAME - len(f"{namespace}__"), set[str](), {}
        for each in members:
            name = words.operation_name(each.identifier, each.method, each.path, each.tags)
            named[words.numbered(words.squeezed(name, room, namespace), taken, room)] = each
        yield _Group(namespace, named)


def _chosen(groups: list[_Group], globs: Sequence[str]) -> list[_Group]:
    labels = {
        (group.name, name): [name, f"{group.name}.{name}", each.identifier, each.route, each.path, *each.tags]
        for group in groups
        for name, each in group.operations.items()
    }
    chosen = set() if globs else set(labels)
    for glob in globs:
        found = {key for key, own in labels.items() if any(fnmatchcase(e.lower(), glob.lower()) for e in own)}
        if not found:
            near = did_you_mean(glob, {label for own in labels.values() for label in own})
            raise UsageError(f"{option('only')} {quoted(glob)} matches no operation and no tag{near}")
        chosen |= found
    return [
        _Group(name, kept)
        for name, operations in groups
        if (kept := {tool: each for tool, each in operations.items() if (name, tool) in chosen})
    ]


def _others_variables(folder: str, servers: set[str], *, is_named: bool) -> set[str]:
    """Those of the folder's tools and, unless the user chose the name, the environment's.

    What the folder already sends to the document's only server can be shared.
    """
    taken, shared = set() if is_named else set(os.environ), set()
    for entry in load_files([folder]).entries if os.path.isdir(folder) else ():
        variables = inventory([entry.tool]).variables
        taken.update(variables)
        own = entry.tool.handler.settings.urls if entry.tool.handler else ()
        if {url.partition(":-")[2].removesuffix("}") or None for url in own} == servers:
            shared.update(variables)
    return taken - shared


def _deferred(draft: Draft) -> Draft:
    if not draft.definition:
        return draft
    head = {key: draft.definition[key] for key in ("type", "name", "description")}
    return draft._replace(definition=head | {"defer_loading": True} | draft.definition)


class _Writer:
    def __init__(self, document: Document, access: Access) -> None:
        self._root, self._access = document.root, access
        self._schemas = ApiSchemas(document)
        self._told: set[str] = set()  # the variables that a note has explained

    def drafts(self, group: _Group) -> Iterator[Draft]:
        """The namespace, and then each operation that is left out of it."""
        tools, notes, left_out = [], [], []
        for name, operation in group.operations.items():
            try:
                tool, own_notes = self._tool(name, operation)
            except (Unusable, RecursionError) as reason:
                label = (
                    f"{operation.identifier} ({operation.route})" if operation.identifier else operation.route
                )
                why = str(reason) if isinstance(reason, Unusable) else "its schemas are nested too deeply"
                left_out.append(refused(label, why))
                continue
            tools.append(tool)
            notes += [f"{name}: {note}" for note in own_notes]
        if tools:
            notes += self._variable_notes(json.dumps([tool["handler"] for tool in tools]))
            head = {"type": "namespace", "name": group.name, "description": self._description(group)}
            yield Draft(group.name, head | {"handler": _hoisted(tools), "tools": tools}, notes)
        yield from left_out

    def _tool(self, name: str, operation: Operation) -> tuple[JsonObject, list[str]]:
        if operation.problem:
            raise Unusable(operation.problem)
        access = self._access.handler_keys(operation)
        parameters, handler, notes = request_of(operation, self._schemas, access)
        tool: JsonObject = {"name": name, "description": _description(operation)}
        if parameters["properties"]:
            tool["parameters"] = parameters
        return tool | {"handler": handler | access}, notes

    def _variable_notes(self, handlers: str) -> Iterator[str]:
        for variable in dict.fromkeys(re.findall(r"\$\{(\w+)", handlers)):
            if variable in self._access.meanings and variable not in self._told:
                self._told.add(variable)
                yield f"set {variable} to {self._access.meanings[variable]}"

    def _description(self, group: _Group) -> str:
        info = mapping(self._root.get("info"))
        title = words.prose(info.get("title"), 100) or "An HTTP API"
        first_tags = {next(iter(each.tags), "") for each in group.operations.values()}
        if len(first_tags) > 1 or not (tag := first_tags.pop()):
            topics = dict.fromkeys(
                word for each in group.operations.values() for word in words.route_words(each.path)
            )
            return words.prose(f"{title}: {', '.join(list(topics)[:12])}." if topics else title, 300)
        about = next(
            (each for each in map(mapping, listed(self._root.get("tags"))) if each.get("name") == tag), {}
        )
        told = words.prose(text(about.get("description")).strip().partition("\n\n")[0], 300)
        return words.joined(f"{title}: {words.prose(tag, 100)}.", told)


def _description(operation: Operation) -> str:
    summary, details = (words.prose(operation.raw.get(key)) for key in ("summary", "description"))
    told = details if words.is_said_in(summary, details) else words.joined(summary, details)
    if not told:
        spoken = words.snake(operation.identifier).replace("_", " ").capitalize()
        told = f"{spoken} ({operation.route})." if spoken else operation.route
    is_marked = operation.raw.get("deprecated") is True and "deprecated" not in told.lower()
    return words.prose(words.joined("Deprecated" * is_marked, told))


def _hoisted(tools: list[JsonObject]) -> JsonObject:
    """Take out of the tools' handlers what can be said once, for the namespace."""
    handlers = [tool["handler"] for tool in tools]
    shared: JsonObject = {}
    for key in ("base_url", "basic_auth", "headers", "query"):
        values = [handler.get(key) for handler in handlers]
        if not (usual := max(values, key=values.count)):
            continue
        shared[key] = usual
        for handler in handlers:
            own = handler.pop(key, {} if isinstance(usual, dict) else "")
            if own != usual:  # an empty value takes the namespace's away
                handler[key] = dict.fromkeys(usual, "") | own if isinstance(usual, dict) else own
    return shared
