"""Text that may or may not be JSON, such as a model's arguments."""

import json
import math
from typing import Any


def _finite(number: str) -> float:
    """Python reads NaN and 1e999, and would write them back as something that is no JSON."""
    if not math.isfinite(value := float(number)):
        raise ValueError(number)
    return value


# With any option, `json.loads` and `json.dumps` build one of these for each call.
_decode = json.JSONDecoder(parse_constant=_finite, parse_float=_finite).decode
compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def is_json(text: str) -> bool:
    try:
        _decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def parsed_arguments(text: str) -> Any:
    """For display: the value, or the text itself if it is no JSON."""
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return text if text.strip() else {}


def encoded(value: Any) -> bytes:
    """A value as it stands in a request."""
    return compact(value).encode(errors="replace")


def encoded_length(value: Any) -> int:
    return len(encoded(value))
