"""Which tools an agent or a script may call."""

from collections.abc import Collection, Iterable, Sequence

from toolrun.core.names import matches, may_match_in
from toolrun.core.tool import Tool


def patterns_of(tool: Tool) -> Sequence[str] | None:
    """The names in its `tools`. None for a tool that calls no others."""
    return tool.handler.settings.calls if tool.handler else None


def may_call(caller: Tool, tool: Tool) -> bool:
    """A glob does not take in the caller itself. A server counts if one of its members might."""
    patterns = patterns_of(caller) or ()
    return tool.name in patterns if tool.name == caller.name else names_any(patterns, tool)


def names_any(patterns: Sequence[str], tool: Tool) -> bool:
    return matches(tool.name, patterns) or (tool.kind == "server" and may_match_in(tool.name, patterns))


def callees(caller: Tool, tools: Iterable[Tool]) -> list[Tool]:
    return [tool for tool in tools if may_call(caller, tool)] if patterns_of(caller) else []


def reachable(start: Iterable[Tool], tools: Collection[Tool]) -> dict[str, Tool]:
    """These tools and all that they can lead to, by name."""
    found = {tool.name: tool for tool in start}
    pending = [tool for tool in found.values() if patterns_of(tool)]
    while pending:
        new = [tool for tool in callees(pending.pop(), tools) if tool.name not in found]
        found.update((tool.name, tool) for tool in new)
        pending += new
    return found


def unmatched(caller: Tool, tools: Collection[Tool]) -> list[str]:
    """The names in its `tools` that fit none."""
    patterns = patterns_of(caller) or ()
    return [each for each in patterns if not any(names_any([each], tool) for tool in tools)]


def cycle_through(caller: Tool, tools: Collection[Tool]) -> list[str]:
    """The names along a shortest way by which a tool could call itself, if there is one."""
    ways, seen = [[caller]], set()
    for way in ways:
        for tool in callees(way[-1], tools):
            if tool.name == caller.name:
                return [each.name for each in (*way, tool)]
            if tool.name not in seen:
                seen.add(tool.name)
                ways.append([*way, tool])
    return []
