"""The tools as one endpoint is to see them. What it lacks is emulated here, once for all wires."""

import json
from collections.abc import Container, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from toolrun.core.errors import UsageError
from toolrun.core.features import NATIVE, Feature, Features
from toolrun.core.json_text import encoded_length
from toolrun.core.meant_names import fitting_names
from toolrun.core.messages import JsonObject, Result
from toolrun.core.names import MODES, flat_name
from toolrun.core.tool import FREE_TEXT_PARAMETERS, Namespace, Tool
from toolrun.model.builtin_tools import definition_for
from toolrun.model.wire.base import Choice, ToolSpec, Wire
from toolrun.schema.walk import UNPORTABLE_KEYWORDS, without_keywords
from toolrun.tools.read_result import READ_RESULT
from toolrun.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from toolrun.schema.strict.dialects import AnthropicBudget
    from toolrun.tools.search import SearchIndex

_LISTED_NAMESPACES = 20
# For an endpoint that limits the number of tools. The difference is room for a search and its finds.
_MOST_TOOLS, _MOST_UP_FRONT = 128, 100
_NEED_TOOLS = {*NATIVE, Feature.STRICT_FLAG, Feature.TOOL_CHOICE, Feature.OUTPUT_SCHEMA_WITH_TOOLS}
EXAMPLES_HEADING = "Examples of its input:"
_SEARCH_PARAMETERS = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "Keywords for what the tool should do."}},
    "required": ["query"],
}


class ToolAdapter:
    """A toolbox in the shape that one endpoint takes. `choice` is one of MODES or a tool's name."""

    def __init__(self, toolbox: Toolbox, wire: Wire, features: Features, choice: str = "auto") -> None:
        self.toolbox, self.features, self.wire = toolbox, features, wire
        self.in_text = Feature.TEXT_CALLS in features  # tools, calls and results travel as text
        self.usable = features = features - _NEED_TOOLS if self.in_text else features
        self.over_strict_budget: set[str] = set()
        self._specs: dict[str, ToolSpec] = {}
        self.forced = choice
        tools, allowed = toolbox.tools.values(), toolbox.allowed
        # How `allowed_tools` names a namespace's member or a deferred tool is not documented.
        self._restricts = (
            Feature.ALLOWED_TOOLS in features
            and Feature.TOOL_LIMIT not in features
            and 0 < len(allowed) < len(tools)
            and not any(
                self._namespaced(tool) or self._deferred(tool) for tool in tools if tool.name in allowed
            )
        )
        self._listed = [tool for tool in tools if self._restricts or tool.name in allowed]
        self._unlisted = (
            {} if Feature.TOOL_SEARCH in features else {t.name: t for t in self._listed if self._deferred(t)}
        )
        if Feature.TOOL_LIMIT in features:
            self._unlisted |= {tool.name: tool for tool in self._surplus()}
        self.search_tool = self._search_tool() if self._unlisted.keys() & allowed else None
        self.reader = READ_RESULT._replace(name=self._free_name(READ_RESULT.name))
        self._on_demand = self._unlisted | {self.reader.name: self.reader}
        self._callable = {
            tool.name: tool
            for tool in (*tools, self.search_tool, self.reader)
            if tool and tool.kind != "builtin"
        }
        self._by_flat_name = {flat_name(name): name for name in self._callable}

    def specs(self, loaded: Iterable[str] = ()) -> list[ToolSpec]:
        """The tool list. Those that were loaded on the way come last, in that order."""
        tools = [tool for tool in self._listed if tool.name not in self._unlisted]
        found = [self._on_demand[name] for name in loaded if name in self._on_demand]
        if Feature.TOOL_LIMIT in self.usable:  # the latest, and in any case the reader
            found = sorted(found, key=lambda tool: tool is self.reader)[len(tools) + 1 - _MOST_TOOLS :]
        return [self.spec(tool) for tool in (*tools, self.search_tool, *found) if tool]

    def wire_choice(self, choice: str, parallel: bool, loaded: Container[str] = ()) -> Choice:
        allowed = None
        if self._restricts:
            tools = [tool for tool in self._listed if tool.name in self.toolbox.allowed]
            allowed = [self.spec(tool) for tool in (*tools, *[self.reader] * (self.reader.name in loaded))]
        if Feature.TOOL_CHOICE not in self.usable:
            choice = "auto"
        tool = None if choice in MODES else self.spec(self.toolbox.tools[choice])
        return Choice(
            "required" if tool else choice,
            tool,
            allowed,
            parallel or Feature.PARALLEL_SWITCH not in self.usable,
        )

    def find(self, name: str) -> Tool | None:
        return self._callable.get(name)

    def tool_name(self, namespace: str, name: str) -> str | None:
        """The tool that a model means. A deferred function may come with its own name as the namespace."""
        if namespace and namespace != name:
            name = f"{namespace}.{name}"
        elif f"{namespace}.{name}" in self._callable:
            return f"{namespace}.{name}"
        return name if name in self._callable else self._by_flat_name.get(name)

    def meant(self, name: str) -> Tool | None:
        """The one offered tool that fits a name as a model wrote it. A strict tool's has to be exact."""
        exact = self.tool_name("", name)
        names = [exact] if exact else fitting_names(name, self._callable)
        offered = [each for each in names if each in self.toolbox.allowed or each not in self.toolbox.tools]
        tool = self._callable[offered[0]] if len(offered) == 1 else None
        return tool if tool and (exact or not tool.strict) else None

    def address(self, tool: Tool) -> tuple[str | None, str]:
        """The namespace and the name on the wire."""
        if tool.namespace and self._namespaced(tool):
            return tool.namespace.name, flat_name(tool.short_name)
        return None, flat_name(tool.name)

    def is_custom(self, tool: Tool) -> bool:
        return tool.kind == "custom" and Feature.CUSTOM_TOOLS in self.usable

    def awaits_search(self, name: str) -> bool:
        return name in self._unlisted

    def sends_nulls(self, tool: Tool) -> bool:
        """Whether the model was told to write null for a parameter that it leaves out."""
        return self.wire.strict_dialect == "openai" and self.spec(tool).strict

    def _search(self, arguments: JsonObject) -> Result:
        found = self._index.search(arguments["query"])
        lines = [
            f"- {self.address(tool)[1]}: {tool.description.strip().partition(chr(10))[0][:200]}"
            for tool in found
        ]
        text = (
            "\n".join(["You can now call these tools:", *lines])
            if found
            else "No tool matches. Try other words."
        )
        return Result("", "ok", text, loaded=tuple(tool.name for tool in found))

    def spec(self, tool: Tool) -> ToolSpec:
        if tool.name not in self._specs:
            self._specs[tool.name] = self._build(tool)
        return self._specs[tool.name]

    def _build(self, tool: Tool) -> ToolSpec:
        if tool.kind == "builtin":
            return ToolSpec(tool.name, "", {}, builtin=definition_for(tool, self.wire, self.toolbox.secrets))
        namespace, name = self.address(tool)
        spec = ToolSpec(
            name,
            self._description(tool),
            FREE_TEXT_PARAMETERS,
            deferred=self._deferred(tool) and Feature.TOOL_SEARCH in self.usable,
            namespace=tool.namespace.instructed() if namespace and tool.namespace else None,
        )
        if Feature.INPUT_EXAMPLES in self.usable:
            spec = spec._replace(examples=self._examples(tool))
        if self.is_custom(tool):
            return spec._replace(custom=True, grammar=tool.grammar)
        schema = {key: value for key, value in self.toolbox.parameters(tool).items() if key != "$schema"}
        if strict_schema := self._strict(tool, schema):
            return spec._replace(parameters=strict_schema, strict=True)
        plain = (
            schema if Feature.ALL_KEYWORDS in self.usable else without_keywords(schema, UNPORTABLE_KEYWORDS)
        )
        return spec._replace(parameters=plain)

    def _description(self, tool: Tool) -> str:
        parts = [tool.description]
        if (namespace := tool.namespace) and not self._namespaced(tool):
            if namespace.instructions and (self._deferred(tool) or tool is self._first_of(namespace)):
                namespace = namespace.instructed()  # they can be long, so not every member repeats them
            if namespace.description:
                parts.append(f"Part of {namespace.name}: {namespace.description}")
        if tool.grammar and not self.is_custom(tool):
            kind = "Lark grammar" if tool.grammar.syntax == "lark" else "regular expression"
            parts.append(f"`input` must match this {kind}:\n{tool.grammar.definition}")
        if tool.examples and Feature.INPUT_EXAMPLES not in self.usable:
            lines = [json.dumps(example, ensure_ascii=False) for example in self._examples(tool)]
            parts.append("\n".join([EXAMPLES_HEADING, *lines]))
        return "\n\n".join(part.strip() for part in parts if part) if len(parts) > 1 else tool.description

    def _examples(self, tool: Tool) -> list[JsonObject]:
        """Without the bound parameters, which the model does not see."""
        bound = self.toolbox.bind
        return [{name: value for name, value in each.items() if name not in bound} for each in tool.examples]

    def _surplus(self) -> list[Tool]:
        """The last of the tools that would be sent up front, if there are too many."""
        sent = [tool for tool in self._listed if tool.name not in self._unlisted]
        sent.sort(key=lambda tool: tool.kind != "builtin" and tool.name != self.forced)
        return sent[_MOST_UP_FRONT:]

    def _first_of(self, namespace: Namespace) -> Tool | None:
        return next((tool for tool in self._listed if tool.namespace == namespace), None)

    def _strict(self, tool: Tool, schema: JsonObject) -> JsonObject | None:
        wanted = Feature.STRICT in self.usable if tool.strict is None else tool.strict
        if not (wanted and {Feature.STRICT_FLAG, Feature.ALL_KEYWORDS} <= self.usable):
            return None
        from toolrun.schema.strict.rewrite import NotStrict, rewrite

        try:
            rewritten = rewrite(schema, self.wire.strict_dialect)
        except NotStrict as error:
            if tool.strict:
                reason = error.reason_and_place
                message = (
                    f"{tool.location}: {tool.name} says strict: true, but cannot be strict, because {reason}"
                )
                raise UsageError(
                    message, "remove strict: true; its arguments are checked either way"
                ) from None
            return None
        if self.wire.strict_dialect == "anthropic" and not self._budget.admit(rewritten) and not tool.strict:
            self.over_strict_budget.add(tool.name)
            return None
        return rewritten

    def _namespaced(self, tool: Tool) -> bool:
        return bool(tool.namespace) and Feature.NAMESPACES in self.usable

    def _deferred(self, tool: Tool) -> bool:
        return tool.defer_loading and tool.name != self.forced

    def _free_name(self, name: str) -> str:
        while name in self.toolbox.tools:
            name += "_"
        return name

    def _search_tool(self) -> Tool:
        namespaces = dict.fromkeys(tool.namespace for tool in self._searchable() if tool.namespace)
        areas = [
            f"- {area.name}: {area.description.strip()[:200]}"
            for area in list(namespaces)[:_LISTED_NAMESPACES]
        ]
        description = "Find and load more tools. Use it when none of the tools that you have fits the task."
        return Tool(
            self._free_name("tool_search"),
            description="\n".join([description, *areas]),
            parameters=_SEARCH_PARAMETERS,
            function=self._search,
        )

    def _searchable(self) -> list[Tool]:
        return [tool for name, tool in self._unlisted.items() if name in self.toolbox.allowed]

    @cached_property
    def _index(self) -> "SearchIndex":
        from toolrun.tools.search import SearchIndex

        return SearchIndex(self._searchable())

    @cached_property
    def _budget(self) -> "AnthropicBudget":
        from toolrun.schema.strict.dialects import AnthropicBudget

        return AnthropicBudget()


def estimate_tokens(definition: JsonObject) -> int:
    """Roughly what a definition costs in every request: a token to four bytes of JSON."""
    return encoded_length(definition) // 4
