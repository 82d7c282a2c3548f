"""Scripts whose lines YAML has joined."""

import re
from collections.abc import Iterator
from itertools import pairwise

from toolrun.lint.bash import Command, Script, program_name
from toolrun.lint.rule import Findings, on_script
from toolrun.lint.subjects import Subject
from toolrun.yamlfile import Place

# Folding one long command is fine, so a line counts only if it clearly starts another.
_PLAIN = (  # programs without subcommands
    r"echo|printf|cd|pwd|exit|source|sleep|date|uname|uptime|whoami|hostname|df|du|free|ps|wc|head|tail|sort"
    r"|uniq|sed|awk|jq|tee|tar|gzip|zip|unzip|mkdir|touch|chmod|ln|curl|wget|scp|rsync|psql|sqlite|pytest"
    r"|ls|cat|cp|mv|rm|grep|diff|find|make"
)
_COMMAND = rf"{_PLAIN}|git|gh|docker|kubectl|npm|npx|yarn|node|python|pip|uv|ruff|cargo|bash|sh|sudo|ssh"
_SUBCOMMANDS = ("ls", "cp", "mv", "rm", "grep", "diff", "find", "ps", "tail")  # as in `git diff`
# After one of these, the name of a program is an argument.
_TAKES_PROGRAM = (
    r"run|exec|-exec(dir)?|install|ssh|watch|parallel|npx|uvx|which|man|for|--|flock|stdbuf|strace|chroot"
)
_COMPLETE_AT = {"cd": 2, "pushd": 2, "sleep": 2, "pwd": 1, "whoami": 1, "true": 1}  # so many words


@on_script("folded-script")
def folded_script(subject: Subject, script: Script) -> Findings:
    """A script of several lines is not under `|`, so YAML joins two commands into one."""
    # Finding a value in its file is slow, and a line that stands there as it is was not joined.
    if all(line in subject.entry.place.file.text for line in script.text.splitlines()):
        return
    place = subject.handler_at("shell")
    words = {word.start: (each, at) for each in script.commands for at, word in enumerate(each.words)}
    for number, before, start in _joins(place, script.text):
        if before.endswith("\\") and not before.endswith("\\\\"):
            outcome = 'where "\\" then escapes a space'
        elif before.startswith("#") and start not in words and script.text[start] != "#":
            outcome = "which is a comment"
        elif start in words and _starts_command(script, before, *words[start]):
            outcome = "and makes one command of the two"
        else:
            continue
        line = place.file.lines[number]
        message = f'YAML joins this line to the one above, {outcome}; write the script under "|"'
        yield place.file.at(number + 1, len(line) - len(line.lstrip()) + 1, message, "", "warning", len(line))
        return


def _joins(place: Place, text: str) -> Iterator[tuple[int, str, int]]:
    """For each joined line: its index in the file, the line above it, and its start in `text`."""
    node = place.node()
    first, last, style = node.start_mark, node.end_mark, getattr(node, "style", None)
    if style == "|" or first.line == last.line:
        return
    lines = place.file.lines[first.line : last.line + 1]
    if len(lines) > last.line - first.line:
        lines[-1] = lines[-1][: last.column - (style in ("'", '"'))]
    lines[0] = "" if style == ">" else lines[0][first.column :]
    if style == '"' and any(re.search(r"\\([^\"]|$)", line) for line in lines):
        return  # its author writes line ends as escapes
    # Folding changes only white space, so counting words from the end finds each line again.
    starts = [word.start() for word in re.finditer(r"\S+", text)]
    left = sum(len(line.split()) for line in lines[1:])
    for number, (before, line) in enumerate(pairwise(lines), first.line + 1):
        if (
            line.strip()
            and 0 < left < len(starts)
            and text[starts[-left - 1] : starts[-left]].count("\n") == 0
        ):
            yield number, before.strip(), starts[-left]
        left -= len(line.split())


def _starts_command(script: Script, before: str, command: Command, index: int) -> bool:
    """Whether the word at `index`, which follows the line `before`, was meant to start a command."""
    word = command.words[index].text
    if index == 0:  # `NAME=value` was meant to stand alone, if this command reads it
        assigned = re.fullmatch(r"(\w+)=.*[^;&|]", before)
        return bool(
            assigned and assigned[1] in (use.name for use in script.uses if use.site.command is command)
        )
    earlier = [each.text for each in command.invocation if each.start < command.words[index].start]
    if not earlier:
        return False
    if word == earlier[0] or (len(earlier) == _COMPLETE_AT.get(earlier[0]) and earlier[-1][0] != "-"):
        return True
    if earlier[0] in ("set", "export") and "--" not in earlier:
        return (
            len(earlier) > 1 and not re.fullmatch(r"[-+]\w*o", earlier[-1]) and not re.match(r"[-+A-Z]", word)
        )
    if any(re.fullmatch(_TAKES_PROGRAM, each) for each in earlier) or earlier[-1] == "-m":
        return False
    following = command.words[index + 1].text if index + 1 < len(command.words) else "--"
    if re.fullmatch(r"--[\w-]+", earlier[-1]) and following.startswith("--"):  # the option's value
        return False
    if word in _SUBCOMMANDS:
        return bool(re.fullmatch(_PLAIN, command.program))
    if re.fullmatch(r'"?(\.|\$\{?TOOL_DIR\}?"?)/[\w/-]+\.(sh|py)"?', word) or re.match(r"\w+=[\"$]", word):
        return earlier[0] in ("echo", "mkdir") and len(earlier) > 1
    return bool(re.fullmatch(_COMMAND, program_name(word))) and "/" not in word
