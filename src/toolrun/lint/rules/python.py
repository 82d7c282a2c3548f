"""Python handlers, judged from their source. Nothing is imported, so what cannot be seen is let pass."""

import ast
import os
import re
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder

from toolrun.core.diagnostics import Diagnostic, quoted
from toolrun.core.errors import did_you_mean
from toolrun.core.tool import HandlerSpec
from toolrun.handlers.python.settings import python_target
from toolrun.handlers.python.worker.frameworks import INJECTED
from toolrun.lint.python_source import (
    Function,
    class_members,
    handler_file,
    parse_module,
)
from toolrun.lint.rule import Findings, error, finding, finding_on_line, on_project, warning
from toolrun.lint.subjects import Project, Subject


@on_project("python-handler")
def python_handler(project: Project) -> Findings:
    """A Python handler's file or function is missing, does not parse, or does not take the parameters."""
    for subject in project.programs:
        if (spec := subject.tool.handler) and spec.kind == "python":
            yield from _check(subject, spec, project)


def _check(subject: Subject, spec: HandlerSpec, project: Project) -> Findings:
    place, wanted = subject.handler_at("python"), python_target(spec)
    path = handler_file(spec)
    if path:
        module = project.read_module(path)
    elif "module" in wanted:
        top = wanted["module"].partition(".")[0]
        folders = [spec.folder, spec.cwd or os.getcwd(), *sys.path]
        if not (
            spec.settings.commands or top in sys.stdlib_module_names or PathFinder.find_spec(top, folders)
        ):
            yield warning(
                place, f"no module {quoted(top)} is beside this file or installed here; check its name"
            )
        return
    elif "\n" not in spec.source.strip() and not any(
        word in spec.source for word in ("def ", "import ", "=")
    ):
        yield error(place, 'write "file.py:function", "package.module:function", or source that defines run')
        return
    else:
        module = parse_module(spec.source)
    label = quoted(os.path.relpath(path, spec.folder)) if path else "this source"
    name, _, attribute = wanted["function"].partition(".")
    if module.fault:
        yield _unusable(subject, spec, module.fault, label, path)
    elif name not in module.names and module.names.keys().isdisjoint(("*", "__getattr__")):
        advice = did_you_mean(name, module.names) or f'; add "def {name}(...)" at its top level'
        yield error(place, f"{label} defines no {quoted(name)}{advice}")
    elif not attribute and (function := _plain_function(module.names.get(name, []))):
        yield from (error(place, problem) for problem in _misfits(subject, function))
    elif attribute.isidentifier() and (members := class_members(module, name)):
        if attribute not in members:
            yield error(
                place, f"{name} in {label} has no {quoted(attribute)}{did_you_mean(attribute, members)}"
            )
        elif method := _plain_function(members[attribute]):
            yield from (error(place, problem) for problem in _misfits(subject, method, is_method=True))


def _plain_function(bindings: list[ast.AST]) -> Function | None:
    """The function, if its signature is certain: it is defined once, and no decorator can change it."""
    is_plain = len(bindings) == 1 and not getattr(bindings[0], "decorator_list", None)
    return bindings[0] if is_plain and isinstance(bindings[0], Function) else None


def _unusable(
    subject: Subject, spec: HandlerSpec, fault: SyntaxError | OSError, label: str, path: str | None
) -> Diagnostic:
    place = subject.handler_at("python")
    if isinstance(fault, OSError):
        folder, name = os.path.split(path or "")
        siblings = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
        advice = did_you_mean(name, {each for each in siblings if each.endswith(".py")} - {name})
        advice = advice or "; the path is relative to the tool file"
        return error(place, f"cannot read {label}: {fault.strerror}{advice}")
    is_error = not spec.settings.commands  # another interpreter may know newer syntax
    if path:
        return finding(
            place, f"{label} does not parse at line {fault.lineno or 1}: {fault.msg}", is_error=is_error
        )
    advice = "" if getattr(place.node(), "style", None) == "|" else '; write source under "|"'
    message = f"Python cannot parse this: {fault.msg}{advice}"
    return finding_on_line(place, fault.lineno or 1, message, is_error=is_error)


def _is_supplied(parameter: ast.arg, is_method: bool) -> bool:
    """Whether the worker may fill it in: `self`, or what an agent framework would have passed."""
    hint = ast.unparse(parameter.annotation) if parameter.annotation else ""
    is_injected = parameter.arg.startswith("__") or re.search(rf"\b({INJECTED}|Context)\b", hint)
    return bool(is_injected) or (is_method and parameter.arg == "self")


def _misfits(subject: Subject, function: Function, is_method: bool = False) -> Iterator[str]:
    arguments, title = function.args, f"{function.name}()"
    positional = arguments.posonlyargs + arguments.args
    needed = positional[: len(positional) - len(arguments.defaults)]
    needed += [
        each for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not default
    ]
    taken = {each.arg for each in arguments.args + arguments.kwonlyargs}
    for name in subject.properties:
        if name not in taken and not arguments.kwarg:
            advice = did_you_mean(name, taken - subject.properties.keys()) or "; add it, or take **kwargs"
            yield f"{title} does not take the parameter {quoted(name)}{advice}"
    for name in (each.arg for each in needed if not _is_supplied(each, is_method)):
        if name not in taken:
            yield f'{title} takes "{name}" only by position, but gets keywords; delete the "/"'
        elif name not in subject.properties:
            if subject.lists_all_parameters:
                yield f'{title} needs "{name}", which is not a parameter; declare it, or give it a default'
        elif not subject.is_always_given(name) and "default" not in subject.resolved(
            subject.properties[name]
        ):
            yield f'{title} needs "{name}", which is optional; list it in "required", or give it a default'
