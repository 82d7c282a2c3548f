"""Agents and scripts: whether the tools that they name exist, and take what they are given."""

from collections.abc import Iterator, Sequence

from toolrun.core.callees import callees, names_any, patterns_of, reachable, unmatched
from toolrun.core.diagnostics import quoted
from toolrun.core.errors import did_you_mean
from toolrun.core.names import MODES, matches
from toolrun.core.tool import Tool
from toolrun.handlers.agent import AgentSettings
from toolrun.lint.rule import Findings, error, on_project, on_tool
from toolrun.lint.subjects import Project, Subject
from toolrun.schema.walk import top_level_names
from toolrun.yamlfile import Place


@on_project("unknown-tool")
def unknown_tool(project: Project) -> Findings:
    """An agent or a script names a tool that is not loaded, or that it cannot call."""
    tools = project.known_tools
    for subject in (subject for subject in project.subjects if patterns_of(subject.tool) is not None):
        place, patterns = subject.entry.place, list(patterns_of(subject.tool) or ())
        missing = list(unmatched(subject.tool, tools))
        for name in missing:
            advice = did_you_mean(name, [tool.name for tool in tools]) or "; load its file too"
            yield error(place.at("tools", patterns.index(name)), f"no tool is called {quoted(name)}{advice}")
        within = _within_reach(subject, tools)
        for at, name in _names_used(subject):
            if not (matches(name, missing) or any(names_any([name], tool) for tool in within)):
                advice = did_you_mean(name, [tool.name for tool in within]) or '; add it to "tools"'
                yield error(at, f"{quoted(name)} is not among this agent's tools{advice}")


@on_project("unknown-parameter")
def unknown_parameter(project: Project) -> Findings:
    """An agent's rule or bind names a parameter that its tools do not have."""
    for subject in project.subjects:
        if not (settings := _agent(subject)):
            continue
        place, within = subject.entry.place, _within_reach(subject, project.known_tools)
        uses = [(place.at("bind", name), name, within) for name in settings.bind]
        for index, rule in enumerate(settings.rules):
            named = [tool for tool in within if names_any([rule.tools], tool)]
            uses += [(place.at("approve", index), name, named) for name, _ in rule.globs if named]
        for at, name, tools in uses:
            known = {parameter for tool in tools for parameter in top_level_names(tool.parameters)}
            if name not in known and all(tool.kind in ("function", "custom") for tool in tools):
                yield error(at, f"there is no parameter {quoted(name)}{did_you_mean(name, known)}")


@on_tool("bad-output-schema")
def bad_output_schema(subject: Subject) -> Findings:
    """An agent's `output_schema` is no valid JSON Schema."""
    if (settings := _agent(subject)) and settings.output_schema is not None:
        from toolrun.schema.arguments import schema_problem

        if problem := schema_problem(settings.output_schema):
            yield error(subject.entry.place.at("output_schema"), f"this is no valid JSON Schema: {problem}")


def _agent(subject: Subject) -> AgentSettings | None:
    settings = subject.tool.handler and subject.tool.handler.settings
    return settings if isinstance(settings, AgentSettings) else None


def _within_reach(subject: Subject, tools: Sequence[Tool]) -> list[Tool]:
    return list(reachable(callees(subject.tool, tools), tools).values())


def _names_used(subject: Subject) -> Iterator[tuple[Place, str]]:
    if not (settings := _agent(subject)):
        return
    place = subject.entry.place
    yield from ((place.at("approve", index), rule.tools) for index, rule in enumerate(settings.rules))
    if (choice := settings.values.get("tool_choice", "auto")) not in MODES:
        yield place.at("tool_choice"), choice
    for number, test in enumerate(subject.tool.tests):
        yield from ((place.at("tests", number, "given", name), name) for name in test.given)
        for key in ("calls", "not_called"):
            at = place.at("tests", number, "expect", key)
            yield from ((at.at(index), name) for index, name in enumerate(test.expect.get(key, ())))
