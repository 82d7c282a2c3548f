"""What a rule is. To add one, write a function under one of these decorators in a module of `rules`:

@on_tool("no-tests")
def no_tests(subject: Subject) -> Findings:
    '''One sentence for the rule reference.'''
    if not subject.tool.tests:
        yield warning(subject.entry.place, "add a test")
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from typing import Generic, Literal, NamedTuple, TypeVar

from toolrun.core.diagnostics import Diagnostic, quoted
from toolrun.core.errors import did_you_mean
from toolrun.lint.bash import Script
from toolrun.lint.subjects import Node, Project, Subject
from toolrun.yamlfile import Place, YamlFile

Findings = Iterator[Diagnostic]  # their `rule` is filled in by `LintRule.run`
T = TypeVar("T")

# Each rule's summary, by name. These first ones are the loader's, and cannot be switched off.
LOAD_RULES = {
    "unreadable": "A file or folder cannot be read.",
    "encoding": "A file is not UTF-8 text, or UTF-16 with a byte order mark.",
    "limit": "A file is too large or too deeply nested, also once its aliases are expanded.",
    "yaml-syntax": "A file is not valid YAML.",
    "yaml-value": "A value has no equivalent in JSON.",
    "duplicate-key": "A key is set twice.",
    "unknown-key": "A key is misspelt or in the wrong place.",
    "bad-value": "A key has a value that it does not take.",
    "no-tool": "A file or namespace defines no tool.",
    "unknown-type": "A tool's type is neither toolrun's nor a provider's.",
    "bad-name": "A tool's name has characters that providers refuse.",
    "duplicate-name": "Two tools have one name.",
    "cycle": "An agent or a script could call itself.",
    "no-handler": "A tool has nothing to run.",
    "root-schema": "The parameters are not an object schema with properties.",
    "config": "The file given with `--config` has a setting that cannot work.",
}
SUMMARIES = dict(LOAD_RULES)


class LintRule(NamedTuple, Generic[T]):
    name: str
    check: Callable[[T], Findings]
    keywords: frozenset[str]  # if any, it is only for a schema with one of them, or a handler of that kind

    def run(self, subjects: Iterable[T]) -> list[Diagnostic]:
        return [found._replace(rule=self.name) for subject in subjects for found in self.check(subject)]


class Scope(Generic[T]):
    """The rules for one kind of thing, and the decorator that adds to them."""

    def __init__(self) -> None:
        self.rules: list[LintRule[T]] = []

    def __call__(self, name: str, *keywords: str) -> Callable[[Callable[[T], Findings]], LintRule[T]]:
        def register(check: Callable[[T], Findings]) -> LintRule[T]:
            SUMMARIES[name] = check.__doc__ or SUMMARIES.get(name, "")  # one of a rule's functions has it
            self.rules.append(LintRule(name, check, frozenset(keywords)))
            return self.rules[-1]

        return register

    def run(
        self, subjects: Sequence[T], keywords_of: Callable[[T], Iterable[str]] = lambda _: ()
    ) -> Findings:
        having = defaultdict(list)  # by keyword, the positions of its subjects
        for position, subject in enumerate(subjects):
            for keyword in keywords_of(subject):
                having[keyword].append(position)
        for each in self.rules:
            positions = sorted({position for keyword in each.keywords for position in having[keyword]})
            yield from each.run(map(subjects.__getitem__, positions) if each.keywords else subjects)


on_file: Scope[YamlFile] = Scope()
on_project: Scope[Project] = Scope()  # all the tools together
on_tool: Scope[Subject] = Scope()
on_bash: Scope[Subject] = Scope()  # each handler and each preview that is a bash script
on_schema: Scope[Node] = Scope()  # the parameters, and every schema inside them


def on_script(name: str) -> Callable[[Callable[[Subject, Script], Findings]], LintRule[Subject]]:
    """For a tool whose handler is a bash script. The function gets that too."""

    def register(check: Callable[[Subject, Script], Findings]) -> LintRule[Subject]:
        @wraps(check)
        def check_program(program: Subject) -> Findings:
            assert program.script
            return check(program, program.script)

        return on_bash(name)(check_program)

    return register


def error(place: Place, message: str, *, key: bool = False) -> Diagnostic:
    return finding(place, message, is_error=True, key=key)


def warning(place: Place, message: str, *, key: bool = False) -> Diagnostic:
    return finding(place, message, is_error=False, key=key)


def finding(place: Place, message: str, *, is_error: bool, key: bool = False) -> Diagnostic:
    severity: Literal["error", "warning"] = "error" if is_error else "warning"
    return place.file.diagnostic(place.document, place.where, message, "", severity=severity, key=key)


def finding_in(place: Place, start: int, end: int, message: str, *, is_error: bool) -> Diagnostic:
    """A finding at part of a text value, which is found again in the file's own lines."""
    whole = finding(place, message, is_error=is_error)
    node, text = place.node(), place.written()
    part = text[start:end].partition("\n")[0]
    if not part:
        return whole
    skip = text.count(part, 0, start)
    first, last = node.start_mark, node.end_mark
    for number in range(first.line, min(last.line + 1, len(place.file.lines))):
        line = place.file.lines[number]
        column = line.find(part, first.column if number == first.line else 0)
        while column >= 0:
            if not skip:
                return place.file.at(number + 1, column + 1, message, "", whole.severity, len(part))
            skip -= 1
            column = line.find(part, column + len(part))
    return whole


def finding_on_line(place: Place, line: int, message: str, *, is_error: bool) -> Diagnostic:
    """A finding at a line of a text value, counted from 1; past its end, at its last line."""
    lines = place.written().rstrip().split("\n")[: max(line, 1)]
    end = len("\n".join(lines))
    return finding_in(place, end - len(lines[-1].lstrip()), end, message, is_error=is_error)


def why_not_ignorable(name: str) -> str | None:
    if name in LOAD_RULES:
        return f'"{name}" cannot be switched off, because a file with that fault does not load'
    if name not in SUMMARIES:
        return f"there is no rule {quoted(name)}{did_you_mean(name, SUMMARIES)}"
    return None
