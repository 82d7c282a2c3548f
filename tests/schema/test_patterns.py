"""Patterns mean what they mean to regress, an ECMAScript engine that shares no code with toolrun's."""

import random
import re
import warnings

import pytest
from regress import Regex, RegressError

from toolrun.core.tool import Grammar
from toolrun.schema import patterns
from toolrun.schema.grammar import _compiled
from toolrun.schema.matching import ecmascript
from toolrun.schema.matching.byte_parser import feed, parser_for

ATOMS = r"""
    a a b b A é 1 _ - . / 😀 \d \D \w \W \s \S \n \r \t \cJ [\0] \x61 \u00e9 \u{1F600} \ud83d\ude00 \. \/ \$
    \p{L} \P{L} \p{Lu} \p{Nd} \p{Script=Greek} \p{ASCII} \p{Alphabetic} [ab] [^a] [^b] [a-z] [^\d] [\s\S]
    [\w-] [^\W_] [\p{L}\d] [^\P{L}a] [\b] [] [^] [[] [a&&b] [+--] [[:a]
""".split()  # noqa: SIM905
ASSERTIONS = ["^", "$", r"\b", r"\B"]
QUANTIFIERS = ["*", "+", "?", "{2}", "{0,2}", "{1,}", "*?", "+?", "??", "{0}"]
GROUPS = ["(", "(?:", "(?s:", "(?m:"]
LOOKAROUNDS = ["(?=", "(?!", "(?<=", "(?<!"]
DEBRIS = r"""
    a b 1 - ( ) [ ] { } {2} {,2} {2,1} {e} * + ? | ^ $ \ \Z \A \e \c \k \1 \8 \01 \x \w \d \b [\w-.]
    [[:alpha:]] (?<n> (?P<m> \k<n> (?= (?<! (?i) (?i: (?#
""".split()  # noqa: SIM905
CHARACTERS = "aaabbbAéα٣1_-./$& \n\r\t\0\b\u2028\u00a0\ufeff\x85😀"


def alternatives(rng, depth=2):
    return "|".join(
        "".join(term(rng, depth) for _ in range(rng.randint(1, 3))) for _ in range(rng.choice([1, 1, 2]))
    )


def term(rng, depth):
    kind = rng.random()
    if kind < 0.15:
        return rng.choice(ASSERTIONS)
    if kind < 0.22 and depth:
        return f"{rng.choice(LOOKAROUNDS)}{alternatives(rng, depth - 1)})"
    atom = (
        f"{rng.choice(GROUPS)}{alternatives(rng, depth - 1)})" if kind < 0.4 and depth else rng.choice(ATOMS)
    )
    return atom + rng.choice(QUANTIFIERS) * (rng.random() < 0.4)


def texts(rng, characters=CHARACTERS):
    return ["".join(rng.choices(characters, k=rng.randint(0, 5))) for _ in range(20)]


def referee(pattern):
    """ECMAScript with the u flag and any punctuation escaped; then Python; then ECMAScript without it."""
    spelt = re.sub(r"\\(.)", lambda m: m[0] if m[1].isalnum() else f"\\u{{{ord(m[1]):x}}}", pattern)
    for read in (
        lambda: Regex(spelt, "u").find,
        lambda: re.compile(pattern).search,
        lambda: Regex(pattern).find,
    ):
        try:
            with warnings.catch_warnings(action="ignore"):
                return read()
        except (RegressError, re.error):
            continue
    return None


def assert_same(pattern, samples):
    find = referee(pattern)
    assert (patterns.problem(pattern) is None) == bool(find), pattern
    for text in samples if find else ():
        assert patterns.matches(pattern, text) == (find(text) is not None), (pattern, text)


@pytest.mark.parametrize("seed", range(3))
def test_a_pattern_matches_as_in_ecmascript(seed):
    rng = random.Random(seed)
    for _ in range(300):
        assert_same(rng.choice(["{}", "^(?:{})$"]).format(alternatives(rng)), texts(rng))


@pytest.mark.parametrize("seed", range(3))
def test_a_pattern_that_is_not_strict_ecmascript_gets_the_next_reading(seed):
    rng = random.Random(seed)
    for _ in range(600):
        assert_same("".join(rng.choices(DEBRIS, k=rng.randint(1, 5))), texts(rng, "aabA1-{}]:\\ekcZ8\1\n"))


@pytest.mark.parametrize("seed", range(3))
def test_the_linear_matcher_agrees(seed):
    rng = random.Random(seed)
    compared = 0
    for _ in range(200):
        pattern = rng.choice(["{}", "^{}", "{}$", "^(?:{})$"]).format(alternatives(rng))
        if (regular := ecmascript.translate(pattern, unicode=True).regular) is None:
            continue
        for text in texts(rng)[:8]:
            parser, data = parser_for(_compiled(Grammar("regex", regular))), text.encode()
            found = feed(parser, data, "") == len(data) and parser.is_accepting()
            if not parser.is_error():
                compared += 1
                assert found == (referee(pattern)(text) is not None), (pattern, text)
    assert compared > 200


@pytest.mark.parametrize(
    "pattern",
    [
        r"^(a|b)\1$",
        r"^(?:(a)|b)\1$",
        r"^(?:(a)|b)+\1$",
        r"^\1(a)(b\2)",
        r"(?<x>[ab])\k<x>",
        r"(?<=\1(a|b))a",
        r"^(?=(a+))\1b",
        r"^(?i:a(?-i:b))",
        "(" * 40 + "a" + ")" * 40,
    ],
)
def test_groups_and_backreferences_are_ecmascripts(pattern):
    rng = random.Random(0)
    assert_same(pattern, [text for _ in range(10) for text in texts(rng, "aabbAB")])
