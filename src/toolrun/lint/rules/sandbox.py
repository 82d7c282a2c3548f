"""A handler's `allow`, and handlers that need one."""

import ast
import os
import re
from collections.abc import Iterator
from itertools import pairwise

from toolrun.core.diagnostics import quoted
from toolrun.core.tool import HandlerSpec
from toolrun.handlers.python.settings import python_target
from toolrun.lint.bash import Script
from toolrun.lint.python_source import Function, handler_file, parse_module
from toolrun.lint.rule import Findings, finding, on_project, on_tool, warning
from toolrun.lint.subjects import Project, Subject
from toolrun.lint.variables import parameters_by_variable

_RUN_TEXT = ("exec", "eval", "os.system", "os.popen", "subprocess.getoutput", "subprocess.getstatusoutput")
_RUN_COMMAND = ("run", "call", "check_call", "check_output", "Popen")


@on_tool("bad-allow")
def bad_allow(subject: Subject) -> Findings:
    """A path in `allow` does not grant what it seems to."""
    spec = subject.tool.handler
    if not spec or not spec.allow:
        return
    for key, paths in (("read", spec.allow.read), ("write", spec.allow.write)):
        for index, path in enumerate(paths):
            if problem := _problem(path, key):
                yield finding(subject.handler_at("allow", key, index), problem[0], is_error=problem[1])


def _problem(path: str, key: str) -> tuple[str, bool] | None:
    """What is wrong with a path, and whether that is certain."""
    literal = re.sub(r"\$\{[^}]*\}", "", path)
    if not path.strip() or "\0" in path:
        return 'this is no path; "." is the working folder', True
    if name := re.search(r"\$([A-Za-z_]\w*)", literal):
        return f"{name[0]} is not filled in; write ${{{name[1]}}}", True
    if re.search(r"[*?]", literal):
        return f"{quoted(path)} is not a pattern here; name a folder, which covers all that is in it", True
    if key == "write" and os.path.normpath(path) in ("~", "/", "${HOME}"):
        return f"with {quoted(path)}, it can change your shell's start-up files; name less", False
    return None


@on_project("unconfined-command")
def unconfined_command(project: Project) -> Findings:
    """A handler runs a command or code that the model writes, with neither `allow` nor `confirm`."""
    for subject in project.subjects:
        spec = subject.tool.handler
        if not spec or spec.allow or spec.confirm:
            continue
        if subject.script:
            names = _run_by_script(subject, subject.script)
        else:
            names = _run_by_python(spec, project) if spec.kind == "python" else iter(())
        if name := next((name for name in names if _is_free(subject, name)), None):
            advice = 'add "allow: {write: [.]}" to confine it, or "confirm: true"'
            yield warning(
                subject.handler_at(spec.kind), f"this runs {quoted(name)} with all your rights; {advice}"
            )


def _is_free(subject: Subject, name: str) -> bool:
    if name not in subject.properties or subject.types_of(name).isdisjoint(("string", "array", "any")):
        return False
    return subject.resolved(subject.properties[name]).keys().isdisjoint(("enum", "const", "pattern"))


def _run_by_script(subject: Subject, script: Script) -> Iterator[str]:
    """The parameters that are a command's name. `eval` and `sh -c` are for the rule argument-as-code."""
    for use in script.uses:
        words = use.site.command.invocation
        if words and re.fullmatch(rf'"?\$\{{?{use.name}\}}?"?', words[0].text):
            yield parameters_by_variable(subject).get(use.name, "")


def _run_by_python(spec: HandlerSpec, project: Project) -> Iterator[str]:
    target = python_target(spec)
    if path := handler_file(spec):
        module = project.read_module(path)
    else:
        module = parse_module(target.get("source", ""))
    if module.words.isdisjoint(name.rpartition(".")[2] for name in (*_RUN_TEXT, *_RUN_COMMAND)):
        return
    for function in module.names.get(target["function"], ()):
        for node in ast.walk(function) if isinstance(function, Function) else ():
            if isinstance(node, ast.Call) and node.args:
                yield from _run_by_call(node)


def _run_by_call(call: ast.Call) -> Iterator[str]:
    name, first = _dotted(call.func), call.args[0]
    is_subprocess = name.removeprefix("subprocess.") in _RUN_COMMAND
    if not (is_subprocess or name in _RUN_TEXT):
        return
    parts = [first]
    if isinstance(first, ast.Call) and _dotted(first.func) in ("shlex.split", "compile"):
        parts = first.args[:1]
    elif isinstance(first, ast.List | ast.Tuple):  # ["bash", "-c", command], or [program, ...]
        after_c = (b for a, b in pairwise(first.elts) if isinstance(a, ast.Constant) and a.value == "-c")
        parts = [*first.elts[:1], *after_c]
    elif isinstance(first, ast.JoinedStr):
        parts = [each.value for each in first.values if isinstance(each, ast.FormattedValue)]
    yield from (part.id for part in parts if isinstance(part, ast.Name))


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return f"{node.value.id}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
