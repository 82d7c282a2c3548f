"""Finding deferred tools by a few words, with BM25."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import chain
from typing import Any, NamedTuple

from toolrun.core.names import flattened
from toolrun.core.tool import Tool

# Scripts that are written without spaces, or that join particles to words: Thai, kana, Han, Hangul.
_UNSPACED = "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
_SUFFIXES = ("ing", "ion", "ed", "er", "or", "al", "ly", "e", "y", "i")
_STOP_WORDS = (
    "a about all also am an and any are as at be been but by can could did do does for from had has have "
    "help how i if in into is it its like me my need of on or our please s should so some tell that the "
    "their them then there these they this to us want was we were what when where which who will with "
    "would you your"
)


class Tuning(NamedTuple):
    """Chosen with benchmarks/search_quality.py."""

    k1: float = 1.2
    b: float = 0.75
    name_weight: int = 1
    stem_length: int = 6


class SearchIndex:
    def __init__(self, tools: Sequence[Tool], tuning: Tuning = Tuning()) -> None:  # noqa: B008
        self._tools = tools
        self._terms = _Terms(tuning.stem_length)
        self._documents = [Counter(self._terms.of(_text(tool, tuning.name_weight))) for tool in tools]
        lengths = [document.total() for document in self._documents]
        average = sum(lengths) / len(lengths) if any(lengths) else 1
        self._damping = [tuning.k1 * (1 - tuning.b + tuning.b * size / average) for size in lengths]

    def search(self, query: str, limit: int = 5) -> list[Tool]:
        """The best matches, best first. A tool that the query names exactly leads."""
        scores = [0.0] * len(self._tools)
        for term in dict.fromkeys(self._terms.of(query)):
            counts = [(at, document[term]) for at, document in enumerate(self._documents) if term in document]
            rarity = math.log(1 + (len(scores) - len(counts) + 0.5) / (len(counts) + 0.5))
            for at, count in counts:
                scores[at] += rarity * count / (count + self._damping[at])
        named = flattened(query.strip().casefold())
        for at, tool in enumerate(self._tools):
            if named in (flattened(tool.name.casefold()), tool.short_name.casefold()):
                scores[at] = math.inf
        best = nlargest(limit, range(len(scores)), key=scores.__getitem__)
        return [self._tools[at] for at in best if scores[at]]


class _Terms(dict[str, tuple[str, ...]]):
    """The terms of each run of text between spaces. Tools share most of them, so each is worked out once."""

    def __init__(self, stem_length: int) -> None:
        self._stem_length = stem_length
        self._stop_words = frozenset(_STOP_WORDS.split())

    def of(self, text: str) -> Iterator[str]:
        return chain.from_iterable(map(self.__getitem__, text.split()))

    def __missing__(self, chunk: str) -> tuple[str, ...]:
        terms = self[chunk] = tuple(self._split(chunk))
        return terms

    def _split(self, chunk: str) -> Iterator[str]:
        if chunk.isascii():
            words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", chunk)
        else:
            for run in re.findall(f"{_UNSPACED}+", chunk):
                yield from run
                yield from (run[at : at + 2] for at in range(len(run) - 1))
            words = re.findall(r"[^\W_]+", _without_accents(re.sub(_UNSPACED, " ", chunk)))
        for word in map(str.casefold, words):
            if word not in self._stop_words:
                yield _stem(word)[: self._stem_length]


def _without_accents(text: str) -> str:
    import unicodedata

    return "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))


def _stem(word: str) -> str:
    if len(word) > 3 and not word.endswith("ss"):
        word = word.removesuffix("s")
    for suffix in _SUFFIXES:
        if word.endswith(suffix) and len(word) - len(suffix) >= 3:
            word = word.removesuffix(suffix)
    return word


def _text(tool: Tool, name_weight: int) -> str:
    parts = [tool.name] * name_weight + [
        tool.description,
        tool.namespace.instructed().description if tool.namespace else "",
    ]
    _add_schema_words(tool.parameters, parts)
    return " ".join(parts)


def _add_schema_words(node: Any, parts: list[str]) -> None:
    if not isinstance(node, dict):
        return
    if isinstance(description := node.get("description"), str):
        parts.append(description)
    if isinstance(choices := node.get("enum"), list):
        parts += map(str, choices)
    if isinstance(properties := node.get("properties"), dict):
        parts += properties
        for each in properties.values():
            _add_schema_words(each, parts)
    _add_schema_words(node.get("items"), parts)
