"""How long to wait before a request is sent again."""

import random
import re
from collections.abc import Mapping

from toolrun.core.messages import JsonObject
from toolrun.model.wire.lenient import objects, string
from toolrun.net.retry_after import retry_after

_SECONDS_IN = {"ms": 0.001, "milli": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hour": 3600}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|milli|sec|min|hour|s|m|h)(?:seconds?|onds?|utes?|s)?(?![a-z])"
_REQUEST_TO_WAIT = rf"(?:try|retry|again|resets?|wait)(?: (?:in|after|for|about))* ((?:{_AMOUNT} ?)+)"


def asked_wait(headers: Mapping[str, str], error: JsonObject, message: str) -> float | None:
    """The seconds that a server asks for: in a header, in its error's details, or in words."""
    delays = [f"wait {string(detail.get('retryDelay'))}" for detail in objects(error.get("details"))]
    waits = (retry_after(headers), *map(_in_words, [*delays, message[:4000]]))
    return next((wait for wait in waits if wait is not None), None)


def backoff(retry: int, rate_limited: bool) -> float:
    """The wait when the server names none. Most rate limits are by the minute, so three waits outlast one."""
    seconds = min(4.0**retry, 48) if rate_limited else min(0.5 * 2.0 ** (retry - 1), 8)
    return seconds * random.uniform(0.75, 1)


def _in_words(text: str) -> float | None:
    if not (found := re.search(_REQUEST_TO_WAIT, text.lower())):
        return None
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(_AMOUNT, found[1]))
