"""What the usage objects of all three formats may hold beside their own counts."""

from typing import Any

from toolrun.core.messages import Usage
from toolrun.model.wire.lenient import count, mapping


def completed(usage: Usage, reported: Any) -> Usage:
    """The counts with the server's cost, and with the thinking that only its total includes."""
    if (
        usage.input_tokens is not None and (usage.cached_tokens or 0) > usage.input_tokens
    ):  # so they are apart
        usage = usage._replace(input_tokens=usage.input_tokens + (usage.cached_tokens or 0))
    total, output = count(reported, "total_tokens"), usage.output_tokens or 0
    if total is not None and usage.input_tokens and (hidden := total - usage.input_tokens - output) > 0:
        known = usage.output_tokens is not None
        reasoning = usage.reasoning_tokens or (hidden if known else None)
        usage = usage._replace(output_tokens=output + hidden, reasoning_tokens=reasoning)
    return usage._replace(cost=_cost(mapping(reported)))


def _cost(reported: dict[str, Any]) -> float | None:
    cost = _dollars(mapping(reported.get("cost")).get("total_cost", reported.get("cost")))
    if cost is not None and reported.get("is_byok"):  # then `cost` is only the gateway's fee
        cost += _dollars(mapping(reported.get("cost_details")).get("upstream_inference_cost")) or 0
    return cost


def _dollars(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < 1e9 else None
