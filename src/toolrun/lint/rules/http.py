"""Mistakes in an `http:` handler."""

import re
from collections.abc import Callable
from functools import wraps

from toolrun.core import urls
from toolrun.core.diagnostics import Diagnostic, quoted
from toolrun.core.errors import did_you_mean
from toolrun.core.secrets import looks_generated
from toolrun.handlers.http.selecting import compiled
from toolrun.handlers.http.settings import HttpSettings
from toolrun.lint.rule import Findings, LintRule, error, finding_in, on_tool, warning
from toolrun.lint.subjects import Subject

_Check = Callable[[Subject, HttpSettings], Findings]


def _on_http(name: str) -> Callable[[_Check], LintRule[Subject]]:
    def register(check: _Check) -> LintRule[Subject]:
        @wraps(check)
        def check_tool(subject: Subject) -> Findings:
            settings = subject.tool.handler and subject.tool.handler.settings
            assert isinstance(settings, HttpSettings)
            return check(subject, settings)

        return on_tool(name, "http")(check_tool)

    return register


@_on_http("http-argument")
def unknown_argument(subject: Subject, settings: HttpSettings) -> Findings:
    """An `http` handler names an argument that is no parameter or may be missing, or has no place for one."""
    for name in dict.fromkeys([*settings.in_path, *settings.in_query]):
        if name not in subject.properties and subject.lists_all_parameters:
            advice = did_you_mean(name, subject.properties) or '; declare it under "properties"'
            yield _at_placeholder(subject, name, f"{quoted(name)} is not a parameter{advice}")
        elif name in settings.in_path and name in subject.properties and not subject.is_always_given(name):
            message = f'the path needs {quoted(name)}; list it in "required", or give it a default'
            yield _at_placeholder(subject, name, message)
    for name in settings.send if subject.lists_all_parameters else ():
        if name not in subject.properties and subject.entry.place.at("handler", "send", name).is_written():
            message = f"{quoted(name)} is not a parameter{did_you_mean(name, subject.properties)}"
            yield error(subject.handler_at("send", name), message, key=True)


def _at_placeholder(subject: Subject, name: str, message: str) -> Diagnostic:
    place = subject.handler_at("http")
    start = place.written().find(f"{{{name}}}")
    return finding_in(place, start, start + len(name) + 2, message, is_error=True)


@_on_http("http-argument")
def homeless_argument(subject: Subject, settings: HttpSettings) -> Findings:
    is_taken = any(how.place == "whole_body" for how in settings.send.values())
    for name in subject.properties if subject.entry.schema else ():
        if settings.sending(name).place == "body" and (is_taken or not settings.encoding):
            body = (
                "another argument is the whole body" if is_taken else f"{settings.media_type} has no fields"
            )
            message = f'{quoted(name)} would be a field of the body, but {body}; give it a place under "send"'
            yield error(subject.nodes[0].at("properties", name), message, key=True)


@_on_http("template")
def unfilled_placeholder(subject: Subject, settings: HttpSettings) -> Findings:
    for key, place, texts in (("headers", "header", settings.headers), ("query", "query", settings.query)):
        for name, text in texts.items():
            for argument in subject.properties.keys() & re.findall(r"(?<!\$)\{([^{}]+)\}", text):
                remedy = f'write "send: {{{argument}: {{in: {place}, name: {name}}}}}"'
                yield error(subject.handler_at(key, name), f"toolrun fills no argument in here; {remedy}")


@_on_http("template")
def other_placeholder(subject: Subject, settings: HttpSettings) -> Findings:
    place = subject.handler_at("http")
    for found in re.finditer(r"\$\{(\w+)\}|(?<=/):(\w+)|<(\w+)>", settings.templates()["http",]):
        name = "".join(found.groups(""))
        if name in subject.properties and name not in (*settings.in_path, *settings.in_query):
            yield warning(place, f"{quoted(found[0])} does not take the argument; write {{{name}}}")


@_on_http("bad-select")
def bad_select(subject: Subject, settings: HttpSettings) -> Findings:
    """An `http` handler's `select` is not a JMESPath expression."""
    try:
        if settings.select:
            compiled(settings.select)
    except ValueError as fault:
        advice = '; a path starts with no "." or "$"' if settings.select.startswith((".", "$")) else ""
        yield error(subject.handler_at("select"), f"this is not JMESPath: {fault}{advice}")


@_on_http("hardcoded-secret")
def secret_in_url(subject: Subject, settings: HttpSettings) -> Findings:
    for key in ("http", "base_url"):
        text = settings.templates().get((key,), "")
        if any("{" not in value and looks_generated(value) for value in urls.secrets_in(text)):
            yield warning(subject.handler_at(key), 'this looks like a secret; name a variable with "${NAME}"')
