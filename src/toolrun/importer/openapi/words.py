"""Names and descriptions, from the document's own."""

import re
import unicodedata
from typing import Any

from toolrun.core.names import MAX_NAME
from toolrun.importer.openapi.document import text

LONGEST_DESCRIPTION = 1024  # that every gateway takes
_SAYS_NOTHING = ("api", "apis", "rest", "restful", "http", "openapi", "swagger", "spec", "the", "for", "web")


def snake(name: str) -> str:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    plain = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", "_", plain)
    return "_".join(re.findall(r"[a-z0-9]+", plain.lower()))


def shortened(name: str, length: int) -> str:
    """Cut between words, where that is possible."""
    return name if len(name) <= length else name[: length + 1].rpartition("_")[0] or name[:length]


def squeezed(name: str, length: int, known: str = "") -> str:
    """If it is too long: without the words that `known` has, and then without those after the first."""
    first, *rest = name.split("_")
    if len(name) > length:
        rest = [word for word in rest if word not in known.split("_")]
    while rest[1:] and len("_".join([first, *rest])) > length:
        del rest[0]  # names differ most at their ends
    return "_".join([first, *rest])


def numbered(name: str, taken: set[str], length: int = MAX_NAME) -> str:
    """The name, with a number if it was taken. It is taken from now on."""
    free, number = shortened(name, length), 1
    while free in taken:
        number += 1
        free = f"{shortened(name, length - len(str(number)) - 1)}_{number}"
    taken.add(free)
    return free


def api_name(title: str) -> str:
    words = snake(re.split(r"\(| [-–|] |:", re.sub(r"(?i)['’]s\b|\bofficial\b", "", title))[0].lower()).split(
        "_"
    )
    telling = [word for word in words if word not in _SAYS_NOTHING and not re.fullmatch(r"v?\d*", word)]
    name = shortened("_".join(telling), 20)
    return name if name[:1].isalpha() else f"api_{name}".rstrip("_")


def route_words(path: str) -> list[str]:
    """The fixed steps of a path that say what it is about."""
    steps = (snake(step) for step in re.split(r"[?#]", path)[0].split("/") if "{" not in step)
    return [step for step in steps if not re.fullmatch(r"api|rest|(v?[\d_]*|v\d+_?(alpha|beta)\d*)", step)]


def operation_name(identifier: str, method: str, path: str, tags: list[str]) -> str:
    # FastAPI adds the path and the method to the function's name.
    identifier = identifier.removesuffix(re.sub(r"\W", "_", path) + f"_{method.lower()}")
    # The namespace says the first part of repos/get, drive.files.list or Users_List.
    scoped = re.fullmatch(
        r"(?:.*[/.])?([^/.]+)[/.]([^/.]+)|([A-Z][A-Za-z0-9]*)_([A-Z][A-Za-z0-9]*)", identifier
    )
    if scoped and tags and snake(scoped[1] or scoped[3]) == snake(tags[0]):
        identifier = scoped[2] or scoped[4]
    if not (name := snake(identifier)):
        last = re.search(r"\{([^{}]+)\}/?$", path)
        name = snake("_".join([method.lower(), *route_words(path), *(("by", last[1]) if last else ())]))
    return name if name[0].isalpha() else f"{method.lower()}_{name}"


def parameter_name(name: str) -> str:
    """One that every provider takes."""
    if re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}", name):
        return name
    return "_".join(re.findall(r"[A-Za-z0-9_]+", name))[:MAX_NAME] or "value"


def prose(value: Any, length: int = LONGEST_DESCRIPTION) -> str:
    """A description without stray spaces, cut after a paragraph or a sentence if it is too long."""
    lines = (line.rstrip() for line in text(value).expandtabs(4).strip()[: 2 * length].splitlines())
    tidy = "\n".join(line if line.isprintable() else _printable(line) for line in lines).strip()
    if "\n\n\n" in tidy:
        tidy = re.sub(r"\n{3,}", "\n\n", tidy)
    if len(tidy) <= length:
        return tidy
    for ending in ("\n\n", ". ", ".\n"):
        if (end := tidy.rfind(ending, length // 4, length)) > 0:
            return tidy[: end + 1].rstrip()
    return tidy[: length - 1].rstrip() + "…"


def _printable(line: str) -> str:
    return "".join(each if each.isprintable() else " " * each.isspace() for each in line).rstrip()


def is_said_in(summary: str, details: str) -> bool:
    """Whether the details open with all the summary's words, whatever their endings."""
    stems, opening = (
        {word[:4] for word in re.findall(r"\w+", each.lower())} for each in (summary, details[:120])
    )
    return stems - {"a", "an", "the"} <= opening and bool(details)


def joined(*sentences: str) -> str:
    """Each of them that is not empty. All but the last get their full stop."""
    *first, last = [each for each in sentences if each] or [""]
    return (
        "".join(each + "." * each[-1].isalnum() + (" " if "\n" not in each else "\n\n") for each in first)
        + last
    )
