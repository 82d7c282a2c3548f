"""Values in a file that the tool's own schema or grammar refuses."""

import re
from typing import Any

from toolrun.core.diagnostics import quoted
from toolrun.core.errors import did_you_mean
from toolrun.core.messages import JsonObject
from toolrun.core.tool import Tool, ToolTest
from toolrun.handlers.agent import AgentSettings
from toolrun.lint.rule import Findings, error, finding_in, on_schema, on_tool, warning
from toolrun.lint.subjects import Node, Subject
from toolrun.schema import patterns
from toolrun.schema.keywords import TYPES
from toolrun.schema.plain import plainly_fits
from toolrun.schema.walk import type_of, types_of


def _problem(node: Node, schema: JsonObject, value: Any) -> str | None:
    """Why the schema refuses the value. The usual cases are settled without importing jsonschema."""
    if not _has_type(schema, value):
        advice = "; quote it" if _needs_quotes(schema, value) else ""
        return f"is not of type {' or '.join(types_of(schema))}{advice}"
    if isinstance(value, str) and isinstance(members := schema.get("enum"), list) and value not in members:
        return "is not in the enum" + did_you_mean(value, [each for each in members if isinstance(each, str)])
    if plainly_fits(schema | {"properties": {}} if value == {} else schema, value):  # their defaults aside
        return None
    return next((f"is refused: {problem}" for problem in node.subject.problems(schema, value)), None)


def _has_type(schema: JsonObject, value: Any) -> bool:
    types, actual = types_of(schema), type_of(value)
    is_declared = bool(types) and all(name in TYPES for name in types)
    return not is_declared or actual in types or (actual == "integer" and "number" in types)


def _needs_quotes(schema: JsonObject, value: Any) -> bool:
    return "string" in types_of(schema) and isinstance(value, int | float) and not _has_type(schema, value)


@on_schema("bad-default", "default")
def bad_default(node: Node) -> Findings:
    """A `default` is refused by its own schema, so it is never filled in."""
    default = node.schema["default"]
    target = node.subject.follow(node.schema.get("$ref"))
    is_alias = isinstance(target, dict) and node.schema.keys() <= {"$ref", "default", "description", "title"}
    if problem := _problem(node, target if is_alias else node.schema, default):
        if default is None:
            problem += '; delete it, or add "null" to the type'
        yield warning(node.at("default"), f"the default {quoted(default)} {problem}")


@on_schema("bad-enum", "enum", "const")
def bad_enum(node: Node) -> Findings:
    """An `enum` member or a `const` is refused by its own schema. It is an error if quotes are missing."""
    rest = {key: value for key, value in node.schema.items() if key not in ("enum", "const")}
    members = node.schema["enum"] if isinstance(node.schema.get("enum"), list) else []
    found: list[tuple[tuple[str | int, ...], Any]] = [(("enum", i), each) for i, each in enumerate(members)]
    if "const" in node.schema:
        found.append((("const",), node.schema["const"]))
    if node.types == ["array"] and members and not any(isinstance(member, list) for member in members):
        yield warning(
            node.at("enum"), 'no array is in this enum, so no value can pass; move it under "items"'
        )
        return
    for steps, member in found:
        if _needs_quotes(rest, member):
            written = node.at(*steps).written()
            yield error(
                node.at(*steps), f'{written} is read as {quoted(member)}, not as text; write "{written}"'
            )
        elif problem := _problem(node, rest, member):
            yield warning(node.at(*steps), f"{quoted(member)} {problem}")


@on_tool("bad-test")
def bad_test(subject: Subject) -> Findings:
    """A test's arguments miss the tool's schema or grammar, or its `matches` is no regular expression."""
    for index, test in enumerate(subject.tool.tests):
        place = subject.entry.place.at("tests", index)
        may_be_refused = test.expect.get("error") or _needs_no_arguments(subject.tool, test)
        if test.args is not None and not may_be_refused:
            for problem in _call_problems(subject, test.args):
                yield error(place.at("args"), f"these arguments would be refused: {problem}")
        for name, value in test.expect.get("args", {}).items():
            if name not in subject.properties and subject.lists_all_parameters:
                message = f"{quoted(name)} is not a parameter{did_you_mean(name, subject.properties)}"
                yield error(place.at("expect", "args", name), message, key=True)
            elif isinstance(schema := subject.properties.get(name), dict) and not isinstance(
                value, dict | list
            ):
                for problem in subject.problems(schema, value):
                    yield error(place.at("expect", "args", name), f"no valid call has this: {problem}")
        if "matches" in test.expect and (fault := patterns.python_problem(test.expect["matches"])):
            yield error(place.at("expect", "matches"), f"this is not a regular expression: {fault}")


def _needs_no_arguments(tool: Tool, test: ToolTest) -> bool:
    """An agent's default parameter can be left out where its file or the test has the prompt."""
    settings = tool.handler and tool.handler.settings
    if test.args or not (isinstance(settings, AgentSettings) and settings.takes_prompt):
        return False
    return bool(test.prompt or (settings.prompt and "prompt" not in settings.placed))


def _call_problems(subject: Subject, arguments: JsonObject) -> list[str]:
    problems = subject.problems(subject.tool.parameters, arguments)
    if not problems and (grammar := subject.tool.grammar):
        from toolrun.schema.grammar import mismatch, problem

        if not problem(grammar):
            return subject.in_time(lambda: list(filter(None, [mismatch(grammar, arguments["input"])])))
    return problems


@on_tool("slow-schema")  # after every rule that checks a value
def slow_schema(subject: Subject) -> Findings:
    """Checking a `default`, an `enum` or a test takes seconds, usually because a `pattern` backtracks."""
    if subject.is_too_slow:
        suspects = [node.at("pattern") for node in subject.nodes if "pattern" in node.schema]
        message = "checking this tool's own values takes too long; rewrite nested repeats such as (a+)+"
        yield error(suspects[0] if len(suspects) == 1 else subject.nodes[0].at(), message)


@on_tool("bad-grammar")
def bad_grammar(subject: Subject) -> Findings:
    """A custom tool's Lark grammar or regular expression is invalid, or uses what OpenAI refuses."""
    if not (grammar := subject.tool.grammar):
        return
    from toolrun.schema.grammar import extension, problem

    place = subject.entry.body.at("format")
    place = place.at("grammar") if "grammar" in subject.entry.written["format"] else place
    place = place.at("definition")
    if fault := problem(grammar):
        # In a literal block, the grammar's lines are the file's.
        line = re.match(r"line (\d+)(?:, column (\d+))? of the grammar", fault)
        if line and getattr(place.node(), "style", None) == "|":
            start = sum(map(len, grammar.definition.splitlines(keepends=True)[: int(line[1]) - 1]))
            yield finding_in(
                place, start + int(line[2] or 1) - 1, len(grammar.definition), fault, is_error=True
            )
        else:
            yield error(place, fault)
    elif construct := extension(grammar):
        yield warning(place, f"{quoted(construct)} is llguidance's own syntax, which OpenAI may refuse")
