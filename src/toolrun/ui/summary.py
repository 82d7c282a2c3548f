"""Short wordings that the plain and the live view share. Each is one safe line of bounded length."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from toolrun.core.messages import Citation, Usage
from toolrun.core.words import count, dollars
from toolrun.ui.text import clean

if TYPE_CHECKING:
    from toolrun.core.events import CallResult, Finished, Retry

# How a call ended, where its result does not speak for itself.
OUTCOMES = {
    "error": "failed",
    "invalid": "not run",
    "denied": "denied",
    "held": "needs approval",
    "skipped": "skipped",
    "interrupted": "interrupted",
}
TRUNCATED = "the result was truncated: the model got its start and its end (see max_output)"


def shorten(text: str, limit: int = 200) -> str:
    line = " ".join(clean(text[: limit * 4]).split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    return "{} min {} s".format(*divmod(round(seconds), 60))


def signature(name: str, arguments: Any) -> str:
    """`name(city="Oslo", days=3)`"""
    if isinstance(arguments, dict):
        fields = (f"{key}={shorten(_json(value), 60)}" for key, value in islice(arguments.items(), 50))
        arguments = ", ".join(fields)
    return f"{shorten(name, 80)}({shorten(str(arguments or ''), 160)})"


def _json(value: Any) -> str:
    return json.dumps(value[:100] if isinstance(value, str | list) else value, ensure_ascii=False)


def gist(result: "CallResult") -> str:
    """A result without the words that the view has said; of a long failure, the start and the end."""
    if result.status == "ok":
        return result.result
    text = result.detail if result.reason else result.result
    lines = text.strip().split("\n")
    if result.status == "error" and len(lines) > 6:  # an exception comes first, and a log ends with the cause
        return "\n".join([*lines[:2], f"… {count(len(lines) - 5, 'line')} …", *lines[-3:]])
    return text


def remarks(result: "CallResult") -> Iterator[str]:
    """What the user should know of a result besides its text."""
    if result.files:
        yield "files: " + shorten(", ".join(result.files))
    if result.truncated:
        yield TRUNCATED
    if result.withheld:
        yield f"withheld as secret: {shorten(', '.join(result.withheld), 1000)} (see pass_env)"


def retrying(retry: "Retry") -> str:
    return f"{shorten(retry.reason).rstrip('.')}; retry {retry.attempt} in {retry.wait:.1f} s"


def shrunk(step: str, before: int, after: int, window: int) -> str:
    what = {"cleared": "cleared old results", "summarised": "summarised", "cut": "cut the latest results"}
    return f"context: {what[step]}, from {before:,} to {after:,} tokens of {window:,}"


def fullness(used: int, window: int) -> str:
    return f"context {used / window:.0%} full"


def totals(finished: "Finished") -> str:
    """The line that ends a prompt."""
    used, window = finished.fullness or (0, 1)
    return "; ".join(filter(None, [tokens(finished.usage), fullness(used, window) * (used >= window / 100)]))


def source(citation: Citation) -> str:
    return f"source: {shorten(citation.title)} {shorten(citation.url, 2000)}".replace("  ", " ")


def tokens(usage: Usage) -> str:
    """`tokens: 1,200 in (1,024 cached), 80 out; cost: $0.0012`, or as much of that as is known."""
    sides = []
    if usage.input_tokens is not None:
        cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
        sides.append(f"{usage.input_tokens:,} in{cached}")
    if usage.output_tokens is not None:
        reasoning = f" ({usage.reasoning_tokens:,} reasoning)" if usage.reasoning_tokens else ""
        sides.append(f"{usage.output_tokens:,} out{reasoning}")
    parts = [f"tokens: {', '.join(sides)}"] if sides else []
    if usage.cost is not None:
        parts.append(f"cost: {dollars(usage.cost)}")
    return "; ".join(parts)
