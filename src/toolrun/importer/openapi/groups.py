"""Which operations share a file."""

from collections import Counter
from collections.abc import Iterator

from toolrun.importer.openapi.operations import Operation
from toolrun.importer.openapi.words import route_words, snake

FEW = 20  # tools, which a model can keep in view
_MANY = 50  # under one tag
_MOST = 100  # in one file
_WORTH_A_FILE = 4


def grouped(operations: list[Operation]) -> list[tuple[str, list[Operation]]]:
    """By tag; and by path where there is no tag, or too much under one. A lone group has no name."""
    by_tag: dict[str, list[Operation]] = {}
    for operation in operations:
        by_tag.setdefault(snake(next(iter(operation.tags), "")), []).append(operation)
    if len(by_tag) == 1:
        by_tag = {"": operations}
    groups: dict[str, list[Operation]] = {}
    for tag, members in by_tag.items():
        for name, part in _split(tag, tag, members, 0):
            groups.setdefault(name, []).extend(part)
    return [
        (name, part[at : at + _MOST]) for name, part in groups.items() for at in range(0, len(part), _MOST)
    ]


def _split(
    topic: str, name: str, members: list[Operation], step: int
) -> Iterator[tuple[str, list[Operation]]]:
    """By that step of the path, and later ones. A part is named after the topic and its own step."""
    words = ["".join(route_words(each.path)[step : step + 1]) for each in members]
    counts = Counter(words)
    if len(members) <= (_MANY if name else FEW) or not any(words):
        yield name, members
    elif len(counts) == 1 or (name and max(counts.values()) > len(members) * 2 / 3):  # this step tells little
        yield from _split(topic, name, members, step + 1)
    else:
        parts: dict[str, list[Operation]] = {}
        for word, member in zip(words, members, strict=True):
            parts.setdefault(word if counts[word] >= _WORTH_A_FILE and word != topic else "", []).append(
                member
            )
        for word, part in parts.items():
            yield from _split(topic or word, f"{topic}_{word}".lstrip("_") if word else name, part, step + 1)
