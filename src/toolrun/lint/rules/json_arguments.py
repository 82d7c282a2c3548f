"""Scripts that forget that an argument which is no string arrives as JSON."""

import re
from collections import defaultdict

from toolrun.core.diagnostics import quoted
from toolrun.lint.bash import NUMERIC_TESTS, Script, Use
from toolrun.lint.rule import Findings, on_script
from toolrun.lint.subjects import Subject
from toolrun.lint.variables import argument_uses, at_use, first_uses, is_plain

_TAKE_LISTS = (
    "for",
    "cat",
    "ls",
    "wc",
    "head",
    "tail",
    "rm",
    "cp",
    "mv",
    "mkdir",
    "touch",
    "du",
    "sort",
    "tar",
)


def _uses_by_parameter(subject: Subject, script: Script, *types: str) -> dict[str, list[Use]]:
    """The uses of the parameters that can only have one of these types."""
    found = defaultdict(list)
    names = subject.properties if "ARG_" in script.text else ()
    wanted = {name for name in names if (own := subject.types_of(name) - {"null"}) and own.issubset(types)}
    for name, use in argument_uses(subject, script) if wanted else ():
        if name in wanted:
            found[name].append(use)
    return found


@on_script("boolean-argument")
def boolean_argument(subject: Subject, script: Script) -> Findings:
    """A script tests a boolean for being empty, `1` or the like. It is the text `true` or `false`."""
    for name, uses in _uses_by_parameter(subject, script, "boolean").items():
        tests = {use: _test_of(use) for use in uses if not use.site.assigns or "+" in use.operator}
        if subject.resolved(subject.properties[name]).keys() & {"const", "enum"}:
            continue
        # Where the value itself is read as well, the other tests only look for its absence.
        if None in tests.values() and not subject.is_always_given(name):
            tests = {use: test for use, test in tests.items() if test != ""}
        if {"true", "false"} & set(tests.values()):
            tests = {use: test for use, test in tests.items() if test == "" and subject.is_always_given(name)}
        for use in first_uses(use for use, test in tests.items() if test is not None):
            trouble = f"never {quoted(tests[use])}" if tests[use] else 'and "false" is not empty'
            message = f'{quoted(name)} is "true" or "false", {trouble}; write [ "${{{use.name}:-}}" = true ]'
            yield at_use(subject, use, message, is_error=False)


def _test_of(use: Use) -> str | None:
    """What the value is compared with: "" in a test for emptiness, and None if it is not known."""
    if use.operator in ("+", ":+"):
        return ""
    if use.site.is_arithmetic:
        return "1"
    words, index = [word.text for word in use.site.command.words], use.site.word
    if use.site.command.name not in ("[", "[[", "test") or not index or index >= len(words):
        return None
    if not is_plain(words[index], use):
        return None
    for step in (1, -1):
        if 0 < index + 2 * step < len(words) and words[index + step] in (
            "=",
            "==",
            "!=",
            "=~",
            *NUMERIC_TESTS,
        ):
            other = words[index + 2 * step].strip("'\"")
            return other if re.fullmatch(r"\w*", other) and words[index + step] != "=~" else None
    return ""


@on_script("array-argument")
def array_argument(subject: Subject, script: Script) -> Findings:
    """A script takes an array or an object for a bash array or a list of words. It is one JSON text."""
    for name, uses in _uses_by_parameter(subject, script, "array", "object").items():
        for use in first_uses(use for use in uses if _expects_items(script, use)):
            if "array" in subject.types_of(name):
                advice = f"""mapfile -t items < <(jq -r '.[]' <<< "${use.name}")"""
            else:
                advice = f'jq -r .KEY <<< "${use.name}"'
            message = f"{quoted(name)} arrives as one JSON text; take it apart, as in {advice}"
            yield at_use(subject, use, message, is_error=False)


def _expects_items(script: Script, use: Use) -> bool:
    if re.match(r"\$\{[#!]?\w+\[", script.text[use.start : use.end + 1]):
        return True
    command, index = use.site.command, use.site.word
    if index is None or index >= len(command.words) or not is_plain(command.words[index].text, use):
        return False
    return command.program in _TAKE_LISTS or (command.is_array and use.site.splits)
