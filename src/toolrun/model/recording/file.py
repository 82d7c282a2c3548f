"""The recording's file. Each exchange holds only what has changed since the one before in its thread."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from operator import eq
from typing import NamedTuple

from toolrun.core import jsonlines
from toolrun.core.errors import UsageError
from toolrun.core.messages import JsonObject
from toolrun.core.spelling import option
from toolrun.model.recording import version_1
from toolrun.model.recording.snapshot import Snapshot
from toolrun.model.transport import Course

VERSION = 2
NOTHING = Snapshot({}, [], [])


class Exchange(NamedTuple):
    request: Snapshot
    status: int
    chunks: list[tuple[float, str]]  # each with the seconds since the request
    course: Course
    denials: Sequence[tuple[str, str]] = ()  # the id and result of each script's call that the user refused
    profiles: JsonObject = {}  # noqa: RUF012 (the settings of one that an agent names, when first used)
    prices: JsonObject = {}  # noqa: RUF012 (likewise, by model)


def header(path: str) -> JsonObject:
    try:
        found = jsonlines.header(path)
    except OSError as error:
        raise UsageError(f"cannot read the recording {path}: {error.strerror}") from None
    if found.get("type") != "recording":
        raise UsageError(f"{path} is no recording", f"{option('record', 'FILE')} makes one")
    jsonlines.require_version(found, VERSION, path)
    return found


def to_record(exchange: Exchange, previous: Snapshot) -> JsonObject:
    setup, prompts, results = exchange.request
    kept = sum(takewhile(bool, map(eq, prompts, previous.prompts)))
    optional = exchange.course._asdict() | {
        name: getattr(exchange, name) for name in ("denials", "profiles", "prices")
    }
    return {
        "type": "exchange",
        "setup": {name: value for name, value in setup.items() if previous.setup.get(name, ...) != value},
        "kept_prompts": kept,
        "prompts": prompts[kept:],
        "results": results,
        "status": exchange.status,
        "chunks": exchange.chunks,
        **{name: value for name, value in optional.items() if value},
    }


def exchanges(path: str, version: int, mask: Callable[[str], str]) -> Iterator[Exchange]:
    latest: dict[str, Snapshot] = {}  # by thread
    for line, record in islice(jsonlines.read(path), 1, None):
        try:
            chunks = [(float(at), "" + text) for at, text in record.pop("chunks")]
            record = json.loads(mask(json.dumps(record)))  # today's toolrun may know of more secrets
            course = Course(**{name: record[name] for name in record.keys() & Course._fields})
            previous = latest.get(course.thread, NOTHING)
            request = version_1.snapshot(record["request"]) if version == 1 else _applied(record, previous)
            latest[course.thread] = request
            denials = [*dict(record.get("denials", ())).items()]
            named = (
                {name: {**each} for name, each in record.get(key, {}).items()}
                for key in ("profiles", "prices")
            )
            yield Exchange(request, int(record["status"]), chunks, course, denials, *named)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise UsageError(f"{path}:{line}: this line is damaged: it is no whole exchange") from None


def _applied(record: JsonObject, previous: Snapshot) -> Snapshot:
    prompts = previous.prompts[: record["kept_prompts"]] + record["prompts"]
    results = [each | {"id": each["id"], "status": each["status"]} for each in record["results"]]
    return Snapshot(previous.setup | record["setup"], prompts, results)
