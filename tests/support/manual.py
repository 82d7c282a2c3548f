"""The README and the pages under docs/, read as sections, code blocks and tables."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")


class Block(NamedTuple):
    language: str
    text: str

    @property
    def path(self):
        """The file that an opening comment says this is."""
        named = re.match(r"(?:#!.*\n)?# (\S+)\n", self.text)
        return named and named[1]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def section(page, heading):
    """What stands under a heading, up to the next one."""
    _, found, rest = read(page).partition(f"# {heading}\n")
    assert found, f"{page} has no heading {heading}"
    return re.split(r"(?m)^##+ ", rest)[0]


def blocks(text, *languages):
    return [Block(*found) for found in FENCE.findall(text) if not languages or found[0] in languages]


def tables(text):
    """Each table's rows without its heading, as lists of cells."""
    found = re.findall(r"(?m)(?:^\|.*\n)+", text)
    return [[row[2:-2].split(" | ") for row in table.splitlines()[2:]] for table in found]


def code_in(text):
    return re.findall(r"`([^`]+)`", text)


def keys_of(table):
    """The names in a table's first column."""
    return {name for row in table for name in code_in(row[0])}
