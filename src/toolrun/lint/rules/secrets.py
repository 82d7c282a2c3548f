"""Secrets written into a file."""

import re

from toolrun.lint.rule import Findings, on_file, on_tool, warning
from toolrun.lint.subjects import Subject
from toolrun.secrets import MIN_MASKED_LENGTH, looks_secret
from toolrun.yamlfile import YamlFile, split_lines

# One pattern each: a search for a literal start is many times faster than one for alternatives.
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"sk[-_](?<!\wsk.)(?=[\w-]{0,60}\d)[\w-]{20,}",
        r"gh[pousr]_[A-Za-z0-9]{30,}",
        r"github_pat_\w{30,}",
        r"glpat-[\w-]{20,}",
        r"xox[abprs]-\d[\w-]{20,}",
        r"AKIA[A-Z0-9]{16}\b",
        r"AIza[\w-]{35}",
        r"hf_[A-Za-z0-9]{30,}",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY",
        r"Bearer (?=[\w.~+/=-]{0,60}\d)[\w.~+/=-]{20,}",
        r"://[\w.%-]*:[^\s/@$<{*\"']{6,200}@",
    )
]
_PLACEHOLDER = r"(?i)example|xxxx|your|:pass(word)?@|change.?me|dummy|\.\.\."
_ADVICE = 'keep it in the environment, and name it with "${NAME}" or "pass_env"'


@on_file("hardcoded-secret")
def token(file: YamlFile) -> Findings:
    """A key, token or password is written into a file. The finding leaves its line out."""
    matches = (match for shape in _SHAPES for match in shape.finditer(file.text))
    line, column, done = 1, 1, 0
    for match in sorted(matches, key=lambda match: match.start()):
        if match.start() >= done and not re.search(_PLACEHOLDER, match[0]):
            *above, last = split_lines(file.text[done : match.start()])
            line, column = line + len(above), len(last) + (1 if above else column)
            yield file.at(line, column, f"this looks like a secret; {_ADVICE}", "", "warning", len(match[0]))
            column, done = column + len(match[0]), match.end()


@on_tool("hardcoded-secret")
def secret_setting(subject: Subject) -> Findings:
    for place, value in subject.settings:
        name = str(place.where[-1])
        is_literal = "${" not in value and not re.match(r"[/~.]|(\w+ )?\$[A-Z_]", value)
        is_long = len(value) >= (6 if "PASS" in name.upper() else MIN_MASKED_LENGTH)
        is_other_finding = any(shape.search(value) for shape in _SHAPES) or re.search(_PLACEHOLDER, value)
        if is_literal and is_long and looks_secret(name, value) and not is_other_finding:
            yield warning(place, f"this looks like a secret; {_ADVICE}")
