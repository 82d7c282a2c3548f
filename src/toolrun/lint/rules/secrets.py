"""Secrets written into a file."""

import re

from toolrun.core.secrets import MIN_MASKED_LENGTH, PRIVATE_KEY_HEADER, find_keys, looks_secret
from toolrun.lint.rule import Findings, on_file, on_tool, warning
from toolrun.lint.subjects import Subject
from toolrun.yamlfile import YamlFile, split_lines

# One pattern each: a search for a literal start is many times faster than one for alternatives.
_CREDENTIALS = [
    re.compile(pattern)
    for pattern in (
        PRIVATE_KEY_HEADER,
        r"Bearer (?=[\w.~+/=-]{0,60}\d)[\w.~+/=-]{20,}",
        r"://[\w.%-]*:[^\s/@$<{*\"']{6,200}@",
    )
]
_PLACEHOLDER = r"(?i)example|xxxx|your|:pass(word)?@|change.?me|dummy|\.\.\."
_ADVICE = 'keep it in the environment, and name it with "${NAME}" or "pass_env"'


def _secrets_in(text: str) -> list[re.Match[str]]:
    keys = [match for _, match in find_keys(text)]
    return keys + [match for pattern in _CREDENTIALS for match in pattern.finditer(text)]


@on_file("hardcoded-secret")
def token(file: YamlFile) -> Findings:
    """A key, token or password is written into a file. The finding leaves its line out."""
    line, column, done = 1, 1, 0
    for match in sorted(_secrets_in(file.text), key=lambda match: match.start()):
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
        is_other_finding = _secrets_in(value) or re.search(_PLACEHOLDER, value)
        if is_literal and is_long and looks_secret(name, value) and not is_other_finding:
            yield warning(place, f"this looks like a secret; {_ADVICE}")
