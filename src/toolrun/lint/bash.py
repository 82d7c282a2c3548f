"""Where a shell script expands variables. This reads quoting and commands; bash itself judges the syntax."""

import os
import re
from itertools import pairwise
from typing import NamedTuple

from toolrun.core.limits import MAX_NESTING

_BLANK = re.compile(r"(?:[ \t]+|\\\n|#[^\n]*)*")
_OPERATOR = re.compile(r"[0-9]*(?:<<<|<<-?|&?>>|[<>]&|&>|<>|>\||[<>](?!\())|;;&?|;&|&&|\|[|&]?|[;&()\n]")
_ORDINARY = re.compile(r"""[^ \t\n;&|()<>'"\\$`}]+""")
_PARAMETER = re.compile(r"([#!]?)([A-Za-z_]\w*)(?:\[[@*]\])?(:?[-=?+]|@Q|:)?", re.ASCII)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(?:\[[^]]*\])?\+?=", re.ASCII)
_ANSI_QUOTED = re.compile(r"\$'(?:[^'\\]|\\.)*'", re.DOTALL)
_KEYWORDS = frozenset(("if", "then", "elif", "else", "while", "until", "do", "!", "{", "time"))
_DECLARING = frozenset(("local", "export", "declare", "readonly", "typeset"))
NUMERIC_TESTS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
WRAPPERS = frozenset(("builtin", "command", "exec", "sudo", "env", "nohup", "nice", "timeout", "xargs"))


class Word(NamedTuple):
    text: str  # as written
    start: int


class Command:
    def __init__(self) -> None:
        self.words: list[Word] = []  # without leading keywords, assignments and redirections
        self.is_array = False  # the words are the items of `name=(...)`, and do not run
        self.pipes_to: Command | None = None

    @property
    def name(self) -> str:
        return self.words[0].text if self.words else ""

    @property
    def invocation(self) -> list[Word]:
        """The program and its arguments, without a wrapper such as `sudo -u app` or `timeout 5`."""
        if self.name not in WRAPPERS:
            return [] if self.is_array else self.words
        for index, (before, word) in enumerate(pairwise(self.words), 1):
            is_setting = re.match(r"-|[\d{]|\w+=", word.text) or before.text in ("-u", "-s", "-I")
            if not (is_setting or word.text in WRAPPERS or before.text == "timeout"):
                return self.words[index:]
        return []

    @property
    def program(self) -> str:
        """The name of what runs, without its folder and version: `python` for `/usr/bin/python3`."""
        return next((program_name(word.text) for word in self.invocation), "")


def program_name(word: str) -> str:
    return re.sub(r"(?<=[a-z])[\d.]+$", "", os.path.basename(word))


class Site(NamedTuple):
    """What surrounds an expansion."""

    command: Command
    word: int | None = None  # its index in the command's words
    splits: bool = False  # the value is split into words, and its globs are expanded
    assigns: str | None = None  # the variable that gets the value
    is_input: bool = False  # in a here-document or here-string
    is_arithmetic: bool = False


class Use(NamedTuple):
    name: str
    start: int
    end: int
    operator: str  # such as the ":-" of ${NAME:-default}, or the "#" of ${#NAME}
    site: Site


class _Unreadable(Exception):
    pass


class Script:
    def __init__(self, text: str) -> None:
        self.text = text
        self.uses: list[Use] = []
        self.commands: list[Command] = []
        self.is_complete = True  # every quote, substitution and here-document is closed
        self._at = 0
        self._depth = 0
        self._documents: list[tuple[str, bool, Command]] = []
        try:
            self._list(None)
            self.is_complete = not self._documents
        except _Unreadable:
            self.is_complete = False

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self._at):
            self._at = match.end()
        return match

    def _take(self, text: str) -> bool:
        if found := self.text.startswith(text, self._at):
            self._at += len(text)
        return found

    def _peek(self) -> str:
        if self._at >= len(self.text):
            raise _Unreadable
        return self.text[self._at]

    def _begin(self) -> Command:
        self.commands.append(Command())
        return self.commands[-1]

    def _list(self, closer: str | None) -> None:
        """Commands, up to `closer` or the end of the script."""
        command, cases, parentheses = self._begin(), 0, 0
        while self._match(_BLANK) and (closer or self._at < len(self.text)):
            char = self._peek()
            if char == closer and (closer == "`" or not (cases or parentheses)):
                self._at += 1
                return
            if command.name in ("", "for") and self._take("(("):
                self._arithmetic(Site(command))
            elif not (match := self._match(_OPERATOR)):
                if word := self._argument(command, closer):
                    cases += (word == "case") - (word == "esac" and cases > 0)
            elif command.name == "[[" and command.words[-1].text != "]]":
                continue
            elif "<" in match[0] or ">" in match[0]:
                self._redirection(match[0].lstrip("0123456789"), command, closer)
            else:
                parentheses = max(0, parentheses + (char == "(") - (char == ")"))
                if char == "\n":
                    self._here_documents()
                if command.words or char != "\n":
                    previous, command = command, self._begin()
                    previous.pipes_to = command if match[0] in ("|", "|&") else None
                    opens_array = self.text.startswith("=(", match.start() - 1)
                    command.is_array = opens_array or (previous.is_array and char == "\n")

    def _argument(self, command: Command, closer: str | None) -> str | None:
        """One word. Returns it if it names the command."""
        start, name = self._at, command.name
        assignment = self._match(_ASSIGNMENT) if not name or name in _DECLARING else None
        if assignment:
            self._word(Site(command, assigns=assignment[1]), closer)
            return None
        self._word(Site(command, len(command.words), splits=name not in ("[[", "case")), closer)
        text = self.text[start : self._at]
        if name == "function" and text == "{":
            command.words.clear()
        elif name or text not in _KEYWORDS:
            command.words.append(Word(text, start))
        return None if name else text

    def _redirection(self, operator: str, command: Command, closer: str | None) -> None:
        self._match(_BLANK)
        start = self._at
        self._word(Site(command, splits="<<" not in operator, is_input=operator == "<<<"), closer)
        if operator in ("<<", "<<-"):
            written = self.text[start : self._at]
            marker = re.sub(r"""['"\\]""", "", written)
            ending = ("^\t*" if operator == "<<-" else "^") + re.escape(marker) + "$"
            self._documents.append((ending, marker == written, command))

    def _here_documents(self) -> None:
        documents, self._documents = self._documents, []
        for ending, expands, command in documents:
            if not (end := re.compile(ending, re.MULTILINE).search(self.text, self._at)):
                raise _Unreadable
            while expands and self._at < end.start():
                self._piece(Site(command, is_input=True))
            self._at = max(self._at, end.end())

    def _word(self, site: Site, closer: str | None) -> None:
        while self._match(_ORDINARY) or self._at < len(self.text):
            char = self.text[self._at : self._at + 1]
            if char in ("<", ">") and self._take(f"{char}("):
                self._nested(")")
            elif char in " \t\n;&|()<>" or char == closer:
                return
            else:
                self._quotable(site)

    def _quotable(self, site: Site) -> None:
        """A piece of text at a place where quotes count."""
        if self._take("'"):
            self._at = self.text.find("'", self._at) + 1
            if not self._at:
                raise _Unreadable
        elif self._take('"'):
            quoted = site._replace(splits=False)
            while not self._take('"'):
                self._piece(quoted, in_quotes=True)
        elif not self._match(_ANSI_QUOTED):
            self._piece(site)

    def _piece(self, site: Site, in_quotes: bool = False) -> None:
        """An escape, an expansion or an ordinary character."""
        start, char = self._at, self._peek()
        self._at += 2 if char == "\\" else 1
        if char == "`":
            self._nested("`")
        elif char != "$" or self._take("$"):
            return
        elif name := self._match(_NAME):
            self.uses.append(Use(name[0], start, self._at, "", site))
        elif self._take("(("):
            self._arithmetic(site)
        elif self._take("("):
            self._nested(")")
        elif self._take("{"):
            self._braces(start, site, in_quotes or site.is_input)

    def _braces(self, start: int, site: Site, in_quotes: bool) -> None:
        self._descend()
        if parameter := self._match(_PARAMETER):
            prefix, name, operator = parameter.groups("")
            end = self._at + self.text.startswith("}", self._at)
            self.uses.append(Use(name, start, end, operator or prefix, site))
        while not self._take("}"):
            if in_quotes and self._peek() == "'":
                self._at += 1
            else:
                self._quotable(site)
        self._depth -= 1

    def _arithmetic(self, site: Site) -> None:
        self._descend()
        site, parentheses = Site(site.command, is_arithmetic=True), 2
        while parentheses:
            if name := self._match(_NAME):
                self.uses.append(Use(name[0], name.start(), name.end(), "", site))
            else:
                parentheses += (self._peek() == "(") - (self._peek() == ")")
                self._piece(site)
        self._depth -= 1

    def _nested(self, closer: str) -> None:
        self._descend()
        self._list(closer)
        self._depth -= 1

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise _Unreadable
