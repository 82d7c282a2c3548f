"""Mistakes that any kind of handler can have."""

import os
import re

from toolrun.core.diagnostics import quoted
from toolrun.core.tool import HandlerSpec
from toolrun.handlers.shell.settings import variable_name
from toolrun.lint.bash import Script, Word
from toolrun.lint.rule import Findings, error, finding_in, on_script, on_tool, warning
from toolrun.lint.subjects import Subject

_TEMPLATE = r"\{\{\s*(?:(?:args|inputs?|params|parameters|arguments)\.)?([\w-]+)\s*(?:\|[\w |]*)?\}\}"
_PLACEHOLDER = r"(?<![${])\{(?:\w+\.)?([\w-]+)\}(?!\})|%\(([\w-]+)\)s|%([\w-]+)%|<([\w-]+)>"
_RELATIVE_PATH = re.compile(r"(?=.*[./]\w)[\w.][\w./-]*")
_RUNS_SCRIPT = r"\.|source|exec|(ba)?sh|python3?|node|ruby|perl"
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
    """A handler has a template, such as `{{name}}` or `{name}`. toolrun fills none: arguments are data."""
    if not (handler := subject.tool.handler):
        return
    texts: list[tuple[tuple[str, ...], str]] = [(("env", name), value) for name, value in handler.env.items()]
    texts.append(((handler.kind,), handler.source))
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


@on_tool("template")
def placeholder(subject: Subject) -> Findings:
    handler = subject.tool.handler
    if not handler or handler.kind != "shell" or "TOOL_ARGS_FILE" in handler.source:
        return
    # jq, awk and f-strings write {name} too. So it counts only if the argument is read in no other way.
    settled = set(re.findall(r"ARG_\w+", handler.source))
    texts = [(("shell",), handler.source), *((("env", name), value) for name, value in handler.env.items())]
    for steps, text in texts:
        for match in re.finditer(_PLACEHOLDER, text):
            name = "".join(match.groups(""))
            if name in subject.properties and (variable := variable_name(name)) not in settled:
                settled.add(variable)
                message = f'toolrun does not fill {quoted(match[0])}; read "${variable}" in the handler'
                yield finding_in(subject.handler_at(*steps), *match.span(), message, is_error=False)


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
        runs_next = re.fullmatch(_RUNS_SCRIPT, command.name)
        for word in command.words[1:2] if runs_next else command.words[:1]:
            path = re.fullmatch(r"\$\{?TOOL_DIR\}?/([\w./-]+)", word.text.replace('"', ""))
            if path and not os.path.exists(os.path.join(handler.folder, path[1])):
                message = f"there is no {quoted(path[1])} beside this file"
                is_error = handler.source.count(path[1]) == 1  # otherwise the script may make or test it
                end = word.start + len(word.text)
                yield finding_in(subject.handler_at("shell"), word.start, end, message, is_error=is_error)


@on_script("relative-path")
def relative_path(subject: Subject, script: Script) -> Findings:
    """A script names a file beside the tool file without `$TOOL_DIR`, but runs in another folder."""
    handler = subject.tool.handler
    if not handler or not re.search(r"[./]\w", script.text):
        return
    if any(command.name in ("cd", "pushd") for command in script.commands):
        return
    for command in script.commands:
        words = [] if command.name in ("echo", "printf") else command.invocation
        for index, word in enumerate(words):
            path = word.text.strip("'\"")
            if not _RELATIVE_PATH.fullmatch(path):
                continue
            if os.path.isfile(os.path.join(handler.folder, path)) and (
                where := _missed(handler, words, index)
            ):
                advice = f'write "$TOOL_DIR/{os.path.normpath(path)}"'
                message = f"{quoted(path)} lies beside this file, but is looked for {where}; {advice}"
                end = word.start + len(word.text)
                yield finding_in(subject.handler_at("shell"), word.start, end, message, is_error=False)


def _missed(handler: HandlerSpec, words: list[Word], index: int) -> str | None:
    """Where this word of a command is looked for, if that does not lead to the file."""
    path = words[index].text.strip("'\"")
    if index == 0 and "/" not in path:
        return None if "PATH=" in handler.source or "PATH" in handler.env else "on $PATH"
    if any(re.fullmatch(r"-C|--(chdir|cwd|directory)\b.*", word.text) for word in words):
        return None
    is_run = index == 0 or (index == 1 and re.fullmatch(_RUNS_SCRIPT, words[0].text))
    # Without `cwd`, a program beside the tool file is found only while toolrun starts in that folder.
    is_luck = is_run and not handler.cwd and os.path.samefile(handler.folder, os.curdir)
    return (
        "in the working folder"
        if is_luck or not os.path.exists(os.path.join(handler.cwd or "", path))
        else None
    )
