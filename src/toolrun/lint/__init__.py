"""Checking tool files offline. Nothing is run or imported, and no connection is opened."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from toolrun.core.diagnostics import Diagnostic, in_order
from toolrun.lint import rule, rules
from toolrun.lint.ignores import Ignores
from toolrun.lint.subjects import Project, Target
from toolrun.toolfile.load import load_files
from toolrun.toolfile.neighbours import called_neighbours
from toolrun.yamlfile import YamlFile

__all__ = ["ValidationResult", "rules", "validate"]


class ValidationResult(NamedTuple):
    diagnostics: list[Diagnostic]
    files: int
    tools: int

    def count_of(self, severity: str) -> int:
        return sum(found.severity == severity for found in self.diagnostics)


def validate(
    paths: Sequence[str], targets: Iterable[Target] = ("openai",), ignore: Collection[str] = ()
) -> ValidationResult:
    loaded = load_files(paths)
    tools = [entry.tool for entry in loaded.entries if not entry.is_group]
    project = Project(loaded.entries, frozenset(targets), tools + called_neighbours(paths, tools))
    found = list(_check(project, loaded.files))
    ignores = {file.path: Ignores(file) for file in loaded.files}
    kept = [each for each in found if each.rule not in ignore and not ignores[each.path].cover(each)]
    # Reports end up in CI logs, so a line with a secret is not shown for any finding.
    secret = {(each.path, each.line) for each in found if each.rule == "hardcoded-secret"}
    shown = (
        each._replace(source="") if (each.path, each.line) in secret else each
        for each in loaded.faults + kept
    )
    return ValidationResult(in_order(shown), len(loaded.files), len(tools))


def _check(project: Project, files: list[YamlFile]) -> Iterator[Diagnostic]:
    yield from rule.on_project.run([project])
    yield from rule.on_file.run(files)
    nodes = [node for subject in project.subjects for node in subject.nodes]
    yield from rule.on_schema.run(nodes, lambda node: node.schema)
    yield from rule.on_bash.run([program for program in project.programs if program.script])
    yield from rule.on_tool.run(
        project.subjects, lambda each: [each.tool.handler.kind] if each.tool.handler else []
    )
