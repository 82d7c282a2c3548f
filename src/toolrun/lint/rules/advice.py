"""Things that load and run, but serve the model or the author badly."""

import re

import yaml

from toolrun.core.diagnostics import quoted
from toolrun.lint.rule import Findings, on_project, on_tool, warning
from toolrun.lint.subjects import Project, Subject
from toolrun.toolfile.fileformat import IGNORED, OWN_KINDS
from toolrun.yamlfile import Place

_COMFORTABLE_TOOLS = 20
_OPENAI_TOOLS = 128


@on_tool("no-description")
def no_description(subject: Subject) -> Findings:
    """A tool or a parameter has no description."""
    tool, entry = subject.tool, subject.entry
    if (
        tool.kind != "builtin"
        and not (tool.handler and tool.handler.kind == "code")  # toolrun describes it
        and not tool.description
        and not isinstance(entry.written.get("description"), dict)
    ):
        message = "this tool has no description; add one that says what it does and when to use it"
        yield warning(entry.body.at("name"), message)
    for name, schema in subject.properties.items():
        is_described = not isinstance(schema, dict) or schema.get("description")
        if entry.schema and not (is_described or subject.resolved(schema).get("description")):
            message = f"the parameter {quoted(name)} has no description; tell the model what to put there"
            yield warning(entry.schema.at("properties", name), message, key=True)


@on_project("too-many-tools")
def too_many_tools(project: Project) -> Findings:
    """More than 20 tools are loaded up front, which costs tokens and makes models choose worse."""
    entries = [
        each.entry for each in project.subjects if not (each.entry.is_group or each.tool.defer_loading)
    ]
    if len(entries) > _COMFORTABLE_TOOLS:
        message = f"{len(entries)} tools are loaded up front, and over {_COMFORTABLE_TOOLS} confuse models"
        if len(entries) > _OPENAI_TOOLS and "openai" in project.targets:
            message += f" (OpenAI's Chat API takes {_OPENAI_TOOLS})"
        place = entries[_COMFORTABLE_TOOLS].body.at("name")
        yield warning(place, f'{message}; set "defer_loading: true" on those used less')


@on_tool("ignored-key")
def ignored_key(subject: Subject) -> Findings:
    """A key from a provider's example is accepted, but toolrun does not send it."""
    tool = subject.tool
    if tool.kind != "builtin" and not (tool.handler and tool.handler.kind in OWN_KINDS):
        for key in subject.entry.written.keys() & IGNORED.keys():
            yield warning(subject.entry.body.at(key), f'toolrun does not send "{key}"; delete it', key=True)


@on_tool("cut-by-comment")
def cut_by_comment(subject: Subject) -> Findings:
    """A `#` after a space turned the rest of an unquoted description, script or value into a comment."""
    entry = subject.entry
    if not entry.place.file.has_comments:
        return
    descriptions = [node.at("description") for node in subject.nodes if "description" in node.schema]
    descriptions += [entry.body.at("description")] if "description" in entry.written else []
    for place in descriptions:
        yield from _cut(place, ".!?", "the model will not see it; quote the whole text")
    values = [node.at("default") for node in subject.nodes if isinstance(node.schema.get("default"), str)]
    values += [
        entry.place.at("tests", n, "prompt") for n, test in enumerate(subject.tool.tests) if test.prompt
    ]
    for place in values + [place for place, _ in subject.settings]:
        yield from _cut(place, None, "no part of the value; quote the whole value")
    if subject.script and subject.script.is_complete:  # otherwise shell-syntax says so
        remedy = 'will not run; write the script under "|", with the "#" in quotes'
        yield from _cut(subject.handler_at("shell"), None, remedy)


def _cut(place: Place, endings: str | None, consequence: str) -> Findings:
    """A comment that is meant is set off, or has a space after its sign and follows one of any `endings`."""
    node = place.node()
    if not isinstance(node, yaml.ScalarNode) or node.style or not node.value:
        return
    end = node.end_mark
    rest = place.file.lines[end.line][end.column :]
    is_whole = endings is None or node.value[-1] in endings
    is_meant = re.match(r"\s*#\s*toolrun:|\s\s+#\s", rest) or (rest[:3] == " # " and is_whole)
    if rest.lstrip().startswith("#") and not is_meant:
        message = f"{quoted(rest.strip())} is a comment, and {consequence}"
        column = end.column + rest.index("#") + 1
        yield place.file.at(end.line + 1, column, message, "", "warning", len(rest))
