"""How long a server asks its client to wait."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress


def retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds, or None if it does not say."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * scale) and seconds >= 0:
                return seconds
    with suppress(KeyError, ValueError, OverflowError):
        from email.utils import mktime_tz, parsedate_tz

        if date := parsedate_tz(headers["retry-after"]):
            return max(0, mktime_tz(date) - time.time())
    return None
