"""A report as text, JSON, GitHub annotations or SARIF."""

import os
from urllib.parse import quote

from toolrun.core.diagnostics import Diagnostic, escaped
from toolrun.core.messages import JsonObject
from toolrun.core.version import VERSION
from toolrun.core.words import count
from toolrun.lint import ValidationResult
from toolrun.lint.rule import SUMMARIES

_MAX_SOURCE = 1000  # a file on one line would otherwise be repeated for every finding


def summary(report: ValidationResult) -> str:
    counts = [count(n, kind) for kind in ("error", "warning") if (n := report.count_of(kind))]
    found = " and ".join(counts) or "no problems"
    return f"Checked {count(report.tools, 'tool')} in {count(report.files, 'file')}: {found}."


def as_text(report: ValidationResult) -> str:
    return "".join(f"{found}\n" for found in report.diagnostics)


def as_json(report: ValidationResult) -> JsonObject:
    return {
        "files": report.files,
        "tools": report.tools,
        "errors": report.count_of("error"),
        "warnings": report.count_of("warning"),
        "diagnostics": [
            found._asdict() | {"path": escaped(found.path), "source": found.source[:_MAX_SOURCE]}
            for found in report.diagnostics
        ],
    }


def as_github(report: ValidationResult) -> str:
    return "".join(map(_annotation, report.diagnostics))


def _annotation(found: Diagnostic) -> str:
    def data(text: str) -> str:
        return escaped(text).replace("%", "%25")

    path = data(_relative(found.path)).replace(":", "%3A").replace(",", "%2C")
    place = f"file={path},line={found.line},col={found.column},endColumn={found.column + found.width}"
    return f"::{found.severity} {place},title={found.rule}::{data(found.message)} [{found.rule}]\n"


def as_sarif(report: ValidationResult) -> JsonObject:
    names = sorted({found.rule for found in report.diagnostics})
    rules = [{"id": name, "shortDescription": {"text": SUMMARIES.get(name, name)}} for name in names]
    run = {
        "tool": {"driver": {"name": "toolrun", "version": VERSION, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(found, names.index(found.rule)) for found in report.diagnostics],
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _result(found: Diagnostic, rule_index: int) -> JsonObject:
    path = _relative(found.path)
    uri = ("file://" if os.path.isabs(path) else "") + quote(os.fsencode(path))
    region = {"startLine": found.line, "startColumn": found.column, "endColumn": found.column + found.width}
    return {
        "ruleId": found.rule,
        "ruleIndex": rule_index,
        "level": found.severity,
        "message": {"text": escaped(found.message)},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
    }


def _relative(path: str) -> str:
    """From the current folder if it lies within: code hosts match findings by a path in the repository."""
    relative = os.path.relpath(path)
    return os.path.abspath(path) if relative.startswith(os.pardir + os.sep) else relative
