"""ECMAScript's regular expressions, rewritten for the matchers that can be stopped.

What `\\d`, `\\s`, `.` and `$` mean is spelt out, in a syntax that `regex` and llguidance both read.
"""

import re
from typing import NamedTuple

import regex

from toolrun.core.limits import MAX_NESTING
from toolrun.schema.check_time import tick

_LAST = 0x10FFFF
_MOST_REPEATS = 2**31  # more than any text has characters, and within what `regex` takes
_LINE_END = r"\n\r\u2028\u2029"
_CLASSES = {
    "d": [(0x30, 0x39)],
    "w": [(0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)],
    "s": [
        *((0x09, 0x0D), (0x20, 0x20), (0xA0, 0xA0), (0x1680, 0x1680), (0x2000, 0x200A), (0x2028, 0x2029)),
        *((0x202F, 0x202F), (0x205F, 0x205F), (0x3000, 0x3000), (0xFEFF, 0xFEFF)),
    ],
}
_CONTROLS = {"f": 0x0C, "n": 0x0A, "r": 0x0D, "t": 0x09, "v": 0x0B, "b": 0x08}
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_QUANTIFIER = r"(?:([*+?])|\{([0-9]{1,30})(,([0-9]{0,30}))?\})(\??)"
_NAME = r"<((?!\d)[\w$]+)>"
_GROUPS = rf"(?s)\\.|\[(?:\\.|[^\]\\])*+\]?|(\((?!\?)|\(\?{_NAME})"


class BadPattern(ValueError):
    pass


class Translation(NamedTuple):
    source: str  # for `regex`, to search with
    size: int  # about how many nodes `regex` compiles it to: it writes out each repeat's least count
    regular: str | None = None  # for llguidance, to match the whole text, if nothing in it needs more


class _Part(NamedTuple):
    source: str
    size: int = 1
    is_regular: bool = True


_START, _END = _Part(r"\A", is_regular=False), _Part(r"\Z", is_regular=False)


def translate(pattern: str, *, unicode: bool) -> Translation:
    """Raises BadPattern. `unicode` is the u flag, except that any punctuation may be escaped."""
    return _Parser(pattern, unicode).translation()


class _Parser:
    def __init__(self, pattern: str, unicode: bool) -> None:
        self._pattern, self._unicode = pattern, unicode
        self._at = 0
        self._names = [each[2] for each in re.finditer(_GROUPS, pattern) if each[1]]  # None: it has none
        self._captures = bool(re.search(r"\\[1-9k]", pattern))  # only a backreference can tell
        self._groups = 0  # opened so far
        self._open: list[int] = []  # the groups around this place; 0 for one that does not capture
        self._flags: set[str] = set()
        self._backwards = False
        self._literals = 0

    def translation(self) -> Translation:
        branches = self._branches()
        if self._at < len(self._pattern):
            raise BadPattern("Unbalanced parenthesis")
        whole, padded = _either(branches), _either([_padded(branch) for branch in branches])
        source = f"{self._emptied(0)}(?:{whole.source})"
        return Translation(source, whole.size + self._groups, padded.source if padded.is_regular else None)

    def _take(self, token: str) -> re.Match[str] | None:
        if found := re.compile(token, re.DOTALL).match(self._pattern, self._at):
            self._at = found.end()
        return found

    def _branches(self) -> list[list[_Part]]:
        branches: list[list[_Part]] = [[]]
        while self._pattern[self._at : self._at + 1] not in ("", ")"):
            tick()
            if self._take(r"\|"):
                branches.append([])
            else:
                branches[-1].append(self._assertion() or self._repeat())
        return branches

    def _assertion(self) -> _Part | None:
        if found := self._take(r"\^|\$"):
            if "m" not in self._flags:
                return _START if found[0] == "^" else _END
            return _Part(f"(?{'<' * (found[0] == '^')}![^{_LINE_END}])", is_regular=False)
        if found := self._take(r"\(\?<?[=!]" if self._unicode else r"\(\?<[=!]"):
            return self._lookaround(found[0])
        return None

    def _repeat(self) -> _Part:
        groups = self._groups
        atom = self._atom()
        if not (found := self._take(_QUANTIFIER)):
            return atom
        sign, low, comma, high, lazy = found.groups()
        least, most = _COUNTS[sign] if sign else (int(low), int(high or low) if high or not comma else None)
        if most is not None and most < least:
            raise BadPattern("Invalid quantifier")
        counts = f"{min(least, _MOST_REPEATS)},{'' if most is None or most > _MOST_REPEATS else most}"
        emptied = self._emptied(groups)
        body = atom.source + emptied if self._backwards else emptied + atom.source
        size = (atom.size + self._groups - groups) * (least + 1)
        return _Part(f"(?:{body}){{{counts}}}{lazy}", size, atom.is_regular and not emptied)

    def _emptied(self, after: int) -> str:
        """A group stands for no text until it has matched, and again in each round of a repeat."""
        return "".join(f"(?P<g{n + 1}>)" for n in range(after, self._groups)) if self._captures else ""

    def _atom(self) -> _Part:
        if found := self._take(r"\(\?[=!]"):  # without the u flag, it may be repeated
            return self._lookaround(found[0])
        if found := self._take(r"\\[bB]"):
            return _Part(f"(?a:{found[0]})", is_regular=False)
        if self._take(r"\("):
            return self._group()
        if self._take(r"\["):
            return self._class()
        if self._take(r"\."):
            return _Part("(?s:.)" if "s" in self._flags else f"[^{_LINE_END}]")
        if self._take(_QUANTIFIER) or (self._unicode and self._take(r"[]{}]")):
            raise BadPattern("Nothing to repeat, or a bracket that needs a backslash")
        if reference := self._backreference():
            return reference
        if isinstance(member := self._member(), str):
            return _Part(f"[{member}]")
        # `regex` prepares a run of plain characters in cubic time. A group ends the run.
        self._literals += 1
        return _Part(_literal(member) if self._literals % 100 else f"({_literal(member)})")

    def _group(self) -> _Part:
        if found := self._take(r"\?([ims]*)(?:-([ims]*))?:"):
            on, off, outer = set(found[1]), set(found[2] or ""), self._flags
            self._flags = (outer | on) - off
            inner = self._inside(f"(?{'-i' if 'i' in off else 'i' if 'i' in on else ''}:")
            self._flags = outer
            return inner
        if not self._take(rf"(?!\?)|\?{_NAME}"):
            raise BadPattern("Invalid group")
        self._groups += 1
        inner = self._inside(f"(?P<g{self._groups}>" if self._captures else "(?:", self._groups)
        return inner._replace(is_regular=inner.is_regular and not self._captures)

    def _lookaround(self, opening: str) -> _Part:
        outer, self._backwards = self._backwards, "<" in opening
        inner = self._inside(opening)
        self._backwards = outer
        return inner._replace(is_regular=False)

    def _inside(self, opening: str, number: int = 0) -> _Part:
        if len(self._open) == MAX_NESTING:
            raise BadPattern(f"Groups nested more than {MAX_NESTING} deep")
        self._open.append(number)
        inner = _either(self._branches())
        self._open.pop()
        if not self._take(r"\)"):
            raise BadPattern("Unbalanced parenthesis")
        return inner._replace(source=f"{opening}{inner.source})")

    def _backreference(self) -> _Part | None:
        start = self._at
        if found := self._take(r"\\([1-9][0-9]{0,8})"):
            numbers = [int(found[1])] if int(found[1]) <= len(self._names) else []
        elif found := self._take(rf"\\k{_NAME}"):
            numbers = [at + 1 for at, name in enumerate(self._names) if name == found[1]]
        if not (found and numbers):
            self._at = start
            return None
        source = "".join(f"(?P=g{number})" for number in numbers if number not in self._open)
        return _Part(source, len(numbers), is_regular=False)

    def _class(self) -> _Part:
        is_negated, members = bool(self._take(r"\^")), []
        while not self._take(r"\]"):
            tick()
            ends = [self._member(in_class=True)]
            if self._take(r"-(?!\])"):
                ends.append(self._member(in_class=True))
            match ends:
                case [int(first), int(last)] if first > last:
                    raise BadPattern("Range values reversed")
                case [int(first), int(last)]:
                    members.append(_ranges([(first, last)]))
                case [_, _] if self._unicode:
                    raise BadPattern("Invalid character range")
                case _:
                    members.append(r"\-".join(end if isinstance(end, str) else _literal(end) for end in ends))
        if not members:
            is_negated, members = not is_negated, [_ranges([(0, _LAST)])]
        return _Part(f"[{'^' * is_negated}{''.join(members)}]", 1 + len(members) // 10)

    def _member(self, in_class: bool = False) -> int | str:
        """A code point, or the inside of a class."""
        if found := self._take(r"[^\\]|\\([\W_])"):
            return ord(found[1] or found[0])
        if not self._take(r"\\(?=.)"):
            raise BadPattern("Unbalanced bracket" if in_class else "Incomplete escape")
        if found := self._take("[dwsDWS]"):
            ranges = _CLASSES[found[0].lower()]
            return _ranges(ranges if found[0].islower() else _complement(ranges))
        if found := self._take("[fnrtvb]"):
            return _CONTROLS[found[0]]
        if found := self._take("c([A-Za-z])"):
            return ord(found[1]) % 32
        if found := self._take(r"u(?i:(d[89ab][0-9a-f]{2}))\\u(?i:(d[c-f][0-9a-f]{2}))"):
            return ord(bytes.fromhex(found[1] + found[2]).decode("utf-16-be"))
        if found := self._take("x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|0(?![0-9])"):
            return int(found[0][1:] or "0", 16)
        if found := self._take(r"u\{0*((?:10|[0-9A-Fa-f])?[0-9A-Fa-f]{1,4})\}"):
            return int(found[1], 16)
        return self._property() if self._unicode else self._legacy_escape(in_class)

    def _property(self) -> str:
        if not (found := self._take(r"[pP]\{\w+(?:=\w+)?\}")):
            raise BadPattern("Invalid character escape")
        try:
            regex.compile(source := f"\\{found[0]}")
        except regex.error:
            raise BadPattern("Invalid property name") from None
        return source

    def _legacy_escape(self, in_class: bool) -> int:
        if found := self._take("[0-3][0-7]{0,2}|[4-7][0-7]?"):
            return int(found[0], 8)
        if in_class and (found := self._take("c([0-9_])")):
            return ord(found[1]) % 32
        if found := self._take("[^ck]" if any(self._names) else "[^c]"):
            return ord(found[0])
        if self._take("k"):
            raise BadPattern("Invalid backreference")
        return ord("\\")


def _either(branches: list[list[_Part]]) -> _Part:
    parts = [part for branch in branches for part in branch]
    return _Part(
        "|".join("".join(part.source for part in branch) for branch in branches),
        len(branches) + sum(part.size for part in parts),
        all(part.is_regular for part in parts),
    )


def _padded(branch: list[_Part]) -> list[_Part]:
    """A branch that matches a whole text if this one is found in it."""
    anything = _Part("(?s:.*)")
    branch = branch[1:] if branch[:1] == [_START] else [anything, *branch]
    return branch[:-1] if branch[-1:] == [_END] else [*branch, anything]


def _literal(code: int) -> str:
    return chr(code) if chr(code).isalnum() else f"\\U{code:08x}"


def _ranges(ranges: list[tuple[int, int]]) -> str:
    return "".join(f"{_literal(first)}-{_literal(last)}" for first, last in ranges)


def _complement(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    firsts, lasts = [0, *(last + 1 for _, last in ranges)], [*(first - 1 for first, _ in ranges), _LAST]
    return list(zip(firsts, lasts, strict=True))
