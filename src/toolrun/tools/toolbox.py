"""The loaded tools, and the checks that a call's arguments must pass on any endpoint."""

import json
from collections.abc import Callable, Container, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from toolrun.core.callees import callees, may_call, patterns_of, reachable
from toolrun.core.errors import UsageError, did_you_mean
from toolrun.core.messages import JsonObject, Reason
from toolrun.core.names import matches, unflattened
from toolrun.core.rules import Rule
from toolrun.core.secrets import Secrets
from toolrun.core.spelling import option
from toolrun.core.tool import Tool
from toolrun.handlers.dispatch import Handlers
from toolrun.schema.assignments import parse_value
from toolrun.schema.parsing import BadArguments, BrokenSchema, parse_arguments
from toolrun.schema.plain import plainly_fits
from toolrun.schema.walk import top_level_names

if TYPE_CHECKING:
    from toolrun.schema.arguments import ArgumentChecker


class Refused(Exception):
    """A call that must not run. The message says why, in words for whoever made the call."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Toolbox:
    """The tools of a run, with those that are allowed and the values that are bound.

    `bind` holds values as typed on a command line, or else as JSON values that are not text.
    `scope` says which of the loaded tools it has at all; its agents and scripts can still call the others.
    """

    def __init__(
        self,
        tools: Sequence[Tool],
        handlers: Handlers,
        secrets: Secrets,
        only: Sequence[str] | None = None,
        bind: JsonObject | None = None,
        scope: Callable[[Tool], bool] = lambda tool: True,
    ) -> None:
        self.loaded = {tool.name: tool for tool in tools}
        self.handlers, self.secrets = handlers, secrets
        self.only, self.bind, self._scope = only, bind or {}, scope
        self._permitted = [tool for tool in tools if only is None or matches(tool.name, only)]
        self.allowed = {tool.name for tool in self._permitted if scope(tool)}
        self.reachable = reachable(filter(scope, self._permitted), self._permitted)
        self._checkers: dict[str, ArgumentChecker] = {}
        self._bound: dict[str, JsonObject] = {}
        self._changes: dict[str, list[Tool]] = {}  # those of `changed_members` that it has taken in
        for name, value in self.bind.items():
            self._bind(name, value)
        self.tools = {tool.name: self._linked(tool) for tool in tools if scope(tool)}

    def narrowed(self, only: Sequence[str] | None, bind: JsonObject | None = None) -> "Toolbox":
        """The same tools with others allowed, and perhaps more bound values."""
        return self._with(list(self.loaded.values()), only, self.bind | (bind or {}), self._scope)

    def inside(
        self, caller: Tool, bind: JsonObject | None = None, change: Callable[[Tool], Tool] = lambda tool: tool
    ) -> "Toolbox":
        """What an agent or a script has. Its binds give way to those that are already there."""
        tools = list(map(change, self.loaded.values()))
        inner = self._with(tools, self.only, (bind or {}) | self.bind, lambda tool: may_call(caller, tool))
        inner._checkers = self._checkers
        return inner

    def subset(self, names: Container[str]) -> "Toolbox":
        """As if only these tools had been loaded."""
        return self._with(list(self.loaded.values()), self.only, self.bind, lambda tool: tool.name in names)

    def current(self) -> "Toolbox":
        """This toolbox; or a new one, if a server has changed its tools."""
        if (changes := self.handlers.changed_members()) == self._changes:
            return self
        kept = [
            tool for tool in self.loaded.values() if not (tool.namespace and tool.namespace.name in changes)
        ]
        new = [tool for tools in changes.values() for tool in tools if self._admits(tool)]
        current = self._with(kept + new, self.only, self.bind, self._scope)
        current._changes = changes
        return current

    def _with(
        self,
        tools: Sequence[Tool],
        only: Sequence[str] | None,
        bind: JsonObject,
        scope: Callable[[Tool], bool],
    ) -> "Toolbox":
        other = Toolbox(tools, self.handlers, self.secrets, only, bind, scope)
        other._changes = self._changes
        return other

    def _admits(self, tool: Tool) -> bool:
        try:
            Toolbox([tool], self.handlers, self.secrets, self.only, self.bind)
        except UsageError as error:  # it must not run without its bound value
            self.handlers.warn(f"{tool.name} is left out: {error}")
            return False
        return True

    def _linked(self, tool: Tool) -> Tool:
        """An agent or a script, with what follows from the tools that it may call."""
        if not tool.handler or patterns_of(tool) is None:
            return tool
        direct = callees(tool, self._permitted)
        read_only = all(map(_changes_nothing_itself, reachable(direct, self._permitted).values()))
        seen = [each._replace(parameters=self.parameters(each)) for each in direct]
        description = tool.handler.settings.describe(tool.description, seen)
        return tool._replace(description=description, handler=tool.handler._replace(read_only=read_only))

    def require_matches(self, source: str, patterns: Sequence[str]) -> None:
        names = self.loaded
        for pattern in patterns:
            if not any(matches(name, [pattern]) for name in names):
                message = f'{source} "{pattern}" matches no tool{did_you_mean(pattern, names)}'
                self._unmatched(message, "`toolrun list` shows their names")

    def require_fit(self, source: str, rule: Rule) -> None:
        """Raise UsageError if no call could match the rule."""
        # What a provider's MCP server offers is unknown here, so any name under its label may match.
        label = self.loaded.get(rule.tools.partition(".")[0])
        if label and label.definition and label.definition["type"] == "mcp":
            return
        self.require_matches(source, [rule.tools])
        named = (tool for tool in self.loaded.values() if matches(tool.name, [rule.tools]))
        known = {name for tool in named for name in top_level_names(tool.parameters)}
        for name in dict(rule.globs).keys() - known:
            problem = f'{rule.tools} has no parameter "{name}"{did_you_mean(name, known)}'
            raise UsageError(
                f'{source} "{rule}": {problem}', 'put a value that holds ", NAME=" in double quotes'
            )

    def require_parameters(self, names: Iterable[str]) -> None:
        for name in names:
            if not any(name in bound for bound in self._bound.values()):
                known = {parameter for tool in self.loaded.values() for parameter in _properties(tool)}
                self._unmatched(f'the bound "{name}" is a parameter of no tool{did_you_mean(name, known)}')

    def _unmatched(self, message: str, hint: str | None = None) -> None:
        if not self.handlers.lacks_servers:  # whose tools it may mean
            raise UsageError(message, hint)
        self.handlers.warn(message)

    def require_allowed(self, tool: Tool) -> None:
        if tool.name in self.tools and tool.name not in self.allowed:
            raise Refused(Reason.NOT_ALLOWED, "it is not allowed in this run.")

    def require_variables(self) -> None:
        """An allowed tool that lacks a `${NAME}` is the user's to mend, so no model is left to find it."""
        self.handlers.require_variables(self.reachable.values())

    def named(self, name: str) -> Tool:
        """The tool that a user means."""
        if tool := self.tools.get(name) or self.tools.get(unflattened(name)):
            return tool
        none = f"no tools are loaded; name some with {option('tools')}"
        hint = "`toolrun list` shows their names" if self.tools else none
        raise UsageError(f'there is no tool "{name}"{did_you_mean(name, self.tools)}', hint)

    def parameters(self, tool: Tool) -> JsonObject:
        """The schema that a model sees: without the bound parameters."""
        bound, schema = self._bound.get(tool.name), tool.parameters
        if not bound:
            return schema
        schema = schema | {"properties": {n: p for n, p in schema["properties"].items() if n not in bound}}
        if isinstance(schema.get("required"), list):
            schema["required"] = [name for name in schema["required"] if name not in bound]
        return schema

    def definitions(self) -> dict[str, JsonObject]:
        """What each allowed tool's file says to the model, whatever the endpoint."""
        definitions = {}
        offered = {name: tool for name, tool in self.tools.items() if name in self.allowed}
        # A replay starts no MCP server, so it has to be told of the members that scripts may call.
        members = {
            name: tool for name, tool in self.reachable.items() if tool.handler and tool.handler.kind == "mcp"
        }
        for tool in (offered | members).values():
            parts = {
                "description": tool.description,
                "parameters": self.parameters(tool),
                "namespace": tool.namespace and tool.namespace.description,
                "grammar": tool.grammar and tool.grammar._asdict(),
                "defer_loading": tool.defer_loading,
                "input_examples": tool.examples,
            }
            definitions[tool.name] = tool.definition or {name: part for name, part in parts.items() if part}
        return definitions

    def check(self, tool: Tool, arguments: str, strict_nulls: bool = False) -> JsonObject:
        """What the handler gets for this JSON text, if the tool is allowed. Raises Refused."""
        self.require_allowed(tool)
        return self.prepare(tool, arguments, strict_nulls)

    def prepare(self, tool: Tool, arguments: str, strict_nulls: bool = False) -> JsonObject:
        """The arguments with their bound values and defaults. Raises Refused."""
        try:
            given = parse_arguments(arguments)
            prepared = given | self._bound.get(tool.name, {})
            if not plainly_fits(tool.parameters, prepared):
                prepared = self._checker(tool).prepare(prepared, strict_nulls)
        except BrokenSchema as error:
            raise Refused(Reason.BROKEN_TOOL, f"{error}. Run `toolrun validate` on {tool.path}.") from None
        except BadArguments as error:
            raise Refused(Reason.BAD_ARGUMENTS, str(error)) from None
        # An escape such as \u005b could hide a mask in the text as it came.
        if mask := self.secrets.holds_mask(json.dumps(given) if "\\u" in arguments else arguments):
            raise Refused(
                Reason.BAD_ARGUMENTS,
                f"its arguments hold {mask}, which hides a secret and is not its value; leave that part out",
            )
        if tool.grammar:
            from toolrun.schema.grammar import mismatch

            if problem := mismatch(tool.grammar, prepared["input"]):
                raise Refused(Reason.BAD_ARGUMENTS, problem)
        return prepared

    def _checker(self, tool: Tool) -> "ArgumentChecker":
        from toolrun.schema.arguments import ArgumentChecker

        return self._checkers.setdefault(tool.name, ArgumentChecker(tool.parameters))

    def _bind(self, name: str, value: Any) -> None:
        for tool in self.loaded.values():
            if name not in _properties(tool):
                if (
                    tool.name in self.reachable
                    and tool.kind == "function"
                    and name in top_level_names(tool.parameters)
                ):
                    message = f'{tool.location}: "{name}" cannot be bound: {tool.name} declares it indirectly'
                    raise UsageError(message, "list it under the top-level `properties`")
                continue
            parsed = parse_value(tool.parameters, name, value) if isinstance(value, str) else value
            definitions = {
                key: tool.parameters[key] for key in tool.parameters.keys() & {"$defs", "definitions"}
            }
            schema = {"properties": {name: _properties(tool)[name]}, **definitions}
            if tool.name in self.reachable and (problems := _problems(schema, {name: parsed})):
                where = f"{tool.name} ({tool.location})"
                raise UsageError(f'the value bound to "{name}" does not suit {where}: {"; ".join(problems)}')
            self._bound.setdefault(tool.name, {})[name] = parsed


def _problems(schema: JsonObject, value: Any) -> list[str]:
    if plainly_fits(schema, value):
        return []
    from toolrun.schema.arguments import check

    return check(schema, value)


def _properties(tool: Tool) -> JsonObject:
    return tool.parameters.get("properties", {}) if tool.kind == "function" else {}


def _changes_nothing_itself(tool: Tool) -> bool:
    if tool.handler:
        return tool.handler.read_only or patterns_of(tool) is not None
    # A provider's other tools only look things up.
    return "mcp" not in (tool.definition or {}).get("type", "")
