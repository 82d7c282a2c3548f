"""Text that may or may not be JSON, such as a model's arguments."""

import json
import math
from typing import Any


def is_json(text: str) -> bool:
    try:
        json.loads(text, parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError):
        return False
    return True


def parsed_arguments(text: str) -> Any:
    """For display: the value, or the text itself if it is no JSON."""
    return json.loads(text) if is_json(text) else text if text.strip() else {}


def _finite(number: str) -> float:
    """Python reads NaN and 1e999, and would write them back as something that is no JSON."""
    if not math.isfinite(value := float(number)):
        raise ValueError(number)
    return value


def encoded_length(value: Any) -> int:
    """The bytes that a value takes in a request."""
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))
