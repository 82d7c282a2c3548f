"""The things that rules look at."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

from toolrun.core.messages import JsonObject
from toolrun.core.tool import Tool
from toolrun.lint.bash import Script
from toolrun.lint.python_source import read_module
from toolrun.schema import keywords
from toolrun.schema.check_time import Allowance, TooSlow
from toolrun.schema.walk import Where, children, resolve, types_of
from toolrun.toolfile.definitions import Entry
from toolrun.yamlfile import Place

Target = Literal["openai", "anthropic", "gemini"]


class Project:
    """All the tools of one run of `validate`."""

    def __init__(self, entries: list[Entry], targets: frozenset[Target], known_tools: list[Tool]) -> None:
        self.targets = targets
        self.known_tools = known_tools  # these, and the ones in other files that they call
        allowance = Allowance()
        self.subjects = [Subject(entry, targets, allowance) for entry in entries]
        self.programs = [program for subject in self.subjects for program in subject.programs]
        self.read_module = cache(read_module)  # many tools may share one


class Node(NamedTuple):
    """A schema: the parameters themselves, or one inside them."""

    schema: JsonObject
    path: Where  # from the parameters
    keyword: str | None  # under which it stands
    parent: "Node | None"
    subject: "Subject"

    def at(self, *steps: str | int) -> Place:
        assert self.subject.entry.schema
        return self.subject.entry.schema.at(*self.path, *steps)

    @property
    def types(self) -> list[str]:
        return types_of(self.schema)


class Subject:
    """One tool, with what several rules need to know about it."""

    def __init__(self, entry: Entry, targets: frozenset[Target], allowance: Allowance) -> None:
        self._allowance = allowance
        self.is_too_slow = False  # known once the rules that check values have run
        self.entry = entry
        self.tool = entry.tool
        self.targets = targets
        self.properties: JsonObject = self.tool.parameters.get("properties", {})
        self.is_preview = False
        self.nodes: list[Node] = []
        if entry.schema:
            self._collect(Node(self.tool.parameters, (), None, None, self))

    def _collect(self, node: Node) -> None:
        self.nodes.append(node)
        for steps, child in children(node.schema):
            self._collect(Node(child, node.path + steps, str(steps[0]), node, self))

    def handler_at(self, *steps: str | int) -> Place:
        """Where a setting is written: in the tool's handler, or else in its namespace's."""
        place = self.entry.place
        if self.is_preview and self.tool.handler and steps == (self.tool.handler.kind,):
            return place.at("handler", "preview")
        if self.tool.namespace and not place.at("handler", *steps).is_written():
            inherited = place._replace(where=place.where[:-2]).at("handler", *steps)
            if inherited.is_written():
                return inherited
        return place.at("handler", *steps)

    @property
    def programs(self) -> list["Subject"]:
        """This tool and, if it has a preview, the same tool with that as its handler."""
        if not (self.tool.handler and self.tool.handler.preview):
            return [self]
        entry = self.entry._replace(tool=self.tool._replace(handler=self.tool.handler.for_preview()))
        preview = Subject(entry, self.targets, self._allowance)
        preview.is_preview = True
        return [self, preview]

    @cached_property
    def settings(self) -> list[tuple[Place, str]]:
        """The values in which `${NAME}` is expanded: variables, headers and an authorization."""
        if handler := self.tool.handler:
            texts: dict[tuple[str, ...], str] = {("env", name): text for name, text in handler.env.items()}
            return [
                (self.handler_at(*steps), text)
                for steps, text in (handler.settings.templates() | texts).items()
            ]
        definition, place = self.tool.definition or {}, self.entry.place
        headers = definition["headers"] if isinstance(definition.get("headers"), dict) else {}
        found = [(place.at("headers", name), value) for name, value in headers.items()]
        found.append((place.at("authorization"), definition.get("authorization")))
        return [(at, value) for at, value in found if isinstance(value, str)]

    @property
    def lists_all_parameters(self) -> bool:
        schema = self.tool.parameters
        others = ("additionalProperties", "unevaluatedProperties", "patternProperties", "$ref")
        is_open = any(schema.get(key, False) is not False for key in (*others, *keywords.IN_PLACE - {"not"}))
        return not is_open and not self.entry.has_unusable_schema

    def is_always_given(self, name: str) -> bool:
        schema = self.properties[name]
        return (
            name in self.tool.parameters.get("required", ())
            or self.resolved(schema).get("default") is not None
        )

    def types_of(self, name: str) -> set[str]:
        """The types that a parameter can have, with "any" where it does not say."""
        schema = self.resolved(self.properties[name])
        branches = schema["anyOf"] if isinstance(schema.get("anyOf"), list) else [schema]
        return {kind for each in branches for kind in types_of(self.resolved(each)) or ["any"]}

    def resolved(self, schema: Any) -> JsonObject:
        """A schema together with what its reference points at."""
        if not isinstance(schema, dict):
            return {}
        target = self.follow(schema.get("$ref"))
        return target | schema if isinstance(target, dict) else schema

    def follow(self, reference: Any) -> Any:
        """The schema inside the parameters that a reference points at, or None."""
        found = resolve(self.tool.parameters, reference)
        return found[1] if found else None

    @cached_property
    def is_well_formed(self) -> bool:
        """Whether the schema can be applied. If not, some rule says why, and the others keep quiet."""
        return not self.entry.has_unusable_schema and not any(
            next(keywords.malformed(node.schema), None)
            or ("$ref" in node.schema and self.follow(node.schema["$ref"]) is None)
            for node in self.nodes
        )

    def problems(self, schema: JsonObject, value: Any) -> list[str]:
        """Why a value would be refused by the parameters, or by a schema inside them."""
        if not self.is_well_formed:
            return []
        from toolrun.schema import arguments

        root = self.tool.parameters
        definitions = {key: root[key] for key in ("$defs", "definitions") if key in root}
        found = self.in_time(lambda: arguments.check(definitions | schema, value))
        return [problem for problem in found if not problem.startswith("the schema cannot be applied")]

    def in_time(self, check: Callable[[], list[str]]) -> list[str]:
        """The problems that a check finds, or none if it takes too long."""
        if self.is_too_slow:
            return []
        try:
            return self._allowance.run(check)
        except TooSlow:
            self.is_too_slow = True
            return []

    @cached_property
    def script(self) -> Script | None:
        handler = self.tool.handler
        if not handler or handler.kind != "shell":
            return None
        first_line = handler.source.partition("\n")[0].replace("/", " ").split()
        is_other = handler.source.startswith("#!") and {"bash", "sh", "dash"}.isdisjoint(first_line)
        return None if is_other else Script(handler.source)
