"""Mistakes that any kind of handler can have."""

import os
import re

from toolrun.diagnostics import quoted
from toolrun.handlers.shell import variable_name
from toolrun.lint.rule import Findings, error, finding_in, on_tool, warning
from toolrun.lint.subjects import Subject

_TEMPLATE = r"\{\{\s*(?:(?:args|inputs?|params|parameters|arguments)\.)?([\w-]+)\s*(?:\|[\w |]*)?\}\}"
_GO_TEMPLATE_WORDS = ("end", "else", "break", "continue", "println", "json")  # docker's and kubectl's own


@on_tool("todo-handler")
def todo_handler(subject: Subject) -> Findings:
    """A handler is still the placeholder that `toolrun import` wrote."""
    if (handler := subject.tool.handler) and "TODO: write the handler" in handler.source:
        yield error(
            subject.handler_at(handler.kind), "this handler is a placeholder; write what the tool should run"
        )


@on_tool("template")
def template(subject: Subject) -> Findings:
    """A handler has a `{{name}}` template. toolrun fills none, since arguments are data and never code."""
    if not (handler := subject.tool.handler):
        return
    texts = [(("env", name), value) for name, value in handler.env.items()] + [
        ((handler.kind,), handler.source)
    ]
    for steps, text in texts:
        found = {match[1]: match for match in re.finditer(_TEMPLATE, text)} if "{{" in text else {}
        for name, match in found.items():
            is_parameter, is_shell = name in subject.properties, handler.kind == "shell"
            if is_parameter or (is_shell and name not in _GO_TEMPLATE_WORDS):
                remedy = f'read "${variable_name(name)}"' if is_shell else "use the function's argument"
                message = f"toolrun does not fill {quoted(match[0])}; {remedy} in the handler"
                # In Python, doubled braces are also how a format string writes one.
                is_error = is_parameter and (bool(subject.script) or steps[0] == "env")
                yield finding_in(subject.handler_at(*steps), *match.span(), message, is_error=is_error)


@on_tool("literal-variable")
def literal_variable(subject: Subject) -> Findings:
    """A value in `env` or `headers` has `$NAME`, `$(...)` or `~`. Only `${NAME}` is expanded there."""
    for place, value in subject.settings:
        if found := re.search(r"\$\{?(TOOL_DIR|ARG_\w+)", value):
            yield warning(place, f"${found[1]} is not known here; read it in the handler itself")
        elif found := re.search(r"(?<![\w$])\$([A-Z_][A-Z0-9_]+|[a-z]+_[a-z_]+)\b", value):
            yield warning(place, f"${found[1]} stays as it is written; write ${{{found[1]}}}")
        elif value.startswith("~/"):
            yield warning(place, '"~" stays as it is written; write ${HOME}')
        elif re.search(r"\$\(\w", value):
            yield warning(place, "no command is run here; run it in the handler itself")


@on_tool("missing-file")
def missing_file(subject: Subject) -> Findings:
    """A handler's `cwd`, or a `$TOOL_DIR/...` program that it runs, does not exist."""
    if not (handler := subject.tool.handler):
        return
    if handler.cwd and not os.path.isdir(handler.cwd):
        # It may be made by a build, or exist only where the tool is deployed.
        yield warning(
            subject.handler_at("cwd"), "this folder does not exist here; it is relative to the tool file"
        )
    if not subject.script or "TOOL_DIR" not in handler.source:
        return
    for command in subject.script.commands:
        runs_next = re.fullmatch(r"\.|source|exec|(ba)?sh|python3?|node|ruby|perl", command.name)
        for word in command.words[1:2] if runs_next else command.words[:1]:
            path = re.fullmatch(r"\$\{?TOOL_DIR\}?/([\w./-]+)", word.text.replace('"', ""))
            if path and not os.path.exists(os.path.join(handler.folder, path[1])):
                message = f"there is no {quoted(path[1])} beside this file"
                is_error = handler.source.count(path[1]) == 1  # otherwise the script may make or test it
                end = word.start + len(word.text)
                yield finding_in(subject.handler_at("shell"), word.start, end, message, is_error=is_error)
