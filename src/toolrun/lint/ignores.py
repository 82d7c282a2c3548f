"""`# toolrun: ignore RULE, RULE` comments: for the file on a line of their own, otherwise for their line."""

import re
from collections.abc import Iterator
from functools import cached_property

from toolrun.core.diagnostics import Diagnostic
from toolrun.lint.rule import Findings, on_file, why_not_ignorable
from toolrun.yamlfile import YamlFile

_COMMENT = r"(?<!\S)#\s*toolrun:\s*(?:ignore|disable)\b[\s=\[]*((?:\w[\w-]*(?:\s*,\s*)?)*)"


def _comments(file: YamlFile) -> Iterator[tuple[int, re.Match[str], list[str]]]:
    if "toolrun:" in file.text:
        for number, line in enumerate(file.lines, 1):
            if comment := re.search(_COMMENT, line):
                yield number, comment, comment[1].replace(",", " ").split()


class Ignores:
    def __init__(self, file: YamlFile) -> None:
        self._file = file

    @cached_property
    def _off(self) -> set[tuple[str, int | None]]:
        return {
            (name, number if comment.string[: comment.start()].strip() else None)
            for number, comment, names in _comments(self._file)
            for name in names
        }

    def cover(self, found: Diagnostic) -> bool:
        return (found.rule, None) in self._off or (found.rule, found.line) in self._off


@on_file("bad-ignore")
def bad_ignore(file: YamlFile) -> Findings:
    """A `# toolrun: ignore` comment names no rule that can be switched off."""
    for number, comment, names in _comments(file):
        problems = map(why_not_ignorable, names) if names else ["name the rules to switch off"]
        for problem in filter(None, problems):
            yield file.at(number, comment.start() + 1, problem, "", "warning", len(comment[0]))
