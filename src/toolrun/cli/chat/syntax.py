"""What a line of chat can be besides words: a `/command`, a `!command`, or a prompt with `@path` in it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

_CODE = r"(?ms)^ *```.*?(?:^ *```|\Z)|`[^`\n]+`"
_MENTION = r"""(?<![^\s(\[{,"'（，、])@(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\.|(?![,，、]@)\S)+))"""
_PUNCTUATION = ".,;:!?)]}>\"'’”…。，、；：！？）"
_MOST_PUNCTUATION = 8


def slash_command(line: str) -> tuple[str, str] | None:
    """Its name and the rest. A line that starts with a path is none."""
    match = re.fullmatch(r"(/[A-Za-z?]*)(?:\s+(.*))?", line.rstrip(), re.DOTALL)
    return (match[1], match[2] or "") if match else None


def shell_command(line: str) -> str | None:
    """A line that starts with a Markdown image is none."""
    return line[1:].strip() if line.startswith("!") and not re.match(r"!\[[^\]]*\]\(", line) else None


def is_command(line: str) -> bool:
    return slash_command(line) is not None or shell_command(line) is not None


def mentioned_files(text: str) -> list[str]:
    """The files that exist and are named with `@`, each once."""
    files: dict[str, str] = {}
    for mention in re.finditer(_MENTION, re.sub(_CODE, "`", text)):
        quoted = mention[1] or mention[2]
        if path := next(filter(_is_file, [quoted] if quoted else _readings(mention[3])), None):
            files.setdefault(os.path.realpath(os.path.expanduser(path)), path)
    return list(files.values())


def _readings(word: str) -> Iterator[str]:
    """The paths that a word may mean, longest first: the sentence's punctuation is part of the word."""
    word = re.sub(r"\\(.)", r"\1", word)
    for _ in range(_MOST_PUNCTUATION):
        yield word
        if not word.endswith((*_PUNCTUATION, "'s", "’s")):
            return
        word = word[:-1]


def _is_file(path: str) -> bool:
    with suppress(ValueError):  # a zero byte in a user's name
        return os.path.isfile(os.path.expanduser(path))
    return False
