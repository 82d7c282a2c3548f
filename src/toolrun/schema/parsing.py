"""A call's arguments as a JSON value, before any schema is applied. This needs no jsonschema."""

import math
import re
from typing import Any

import jiter

from toolrun.core.diagnostics import quoted
from toolrun.core.limits import MAX_INPUT_BYTES, MAX_NESTING, MB
from toolrun.core.messages import JsonObject
from toolrun.schema.check_time import tick

_TOO_DEEP = f"the arguments are nested more than {MAX_NESTING} deep"


class BadArguments(Exception):
    """Each problem is a clause that says what to correct."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__("; ".join(problems))
        self.problems = problems


class BrokenSchema(BadArguments):
    pass


def parse_arguments(text: str) -> JsonObject:
    """One JSON object, with nothing guessed or mended. Blank text means no arguments."""
    if not isinstance(value := parse_value(text, if_blank=b"{}"), dict):
        raise BadArguments([f"the arguments must be a JSON object, but were {quoted(value)}"])
    return value


def parse_value(text: str, if_blank: bytes = b"") -> Any:
    """Any JSON value that is within the limits. Raises BadArguments."""
    data = text.encode(errors="surrogatepass")
    if len(data) > MAX_INPUT_BYTES:
        raise BadArguments([f"the arguments are over the limit of {MAX_INPUT_BYTES // MB} MB"])
    try:
        value = jiter.from_json(data.strip() or if_blank, allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        reason = str(error)[:200]
        problem = _TOO_DEEP if "recursion limit" in reason else f"the arguments are not valid JSON: {reason}"
        raise BadArguments([problem]) from None
    check_limits([value], 0)
    return value


def check_limits(container: JsonObject | list[Any], depth: int) -> None:
    tick()
    if depth > MAX_NESTING:
        raise BadArguments([_TOO_DEEP])
    for item in container.values() if isinstance(container, dict) else container:
        if isinstance(item, dict | list):
            check_limits(item, depth + 1)
        elif isinstance(item, float) and math.isinf(item):
            raise BadArguments(["the arguments hold a number that is too large"])


def may_have_slips(text: str) -> bool:
    """A quick look, which spares most calls a second check against their schema."""
    try:
        pending: list[Any] = [parse_arguments(text)]
    except BadArguments:
        return True
    for value in pending:  # grows as it goes
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
        elif value is None or (isinstance(value, str) and re.match(r"\s*[-\d\[{tf]", value)):
            return True
    return False
