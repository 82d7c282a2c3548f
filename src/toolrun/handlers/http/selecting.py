"""`select`: a JMESPath expression."""

from typing import TYPE_CHECKING, Any

from toolrun.core.errors import did_you_mean

if TYPE_CHECKING:
    from jmespath.parser import ParsedResult


def compiled(expression: str) -> "ParsedResult":
    """Raises ValueError, with a reason of one line."""
    import jmespath

    try:
        parsed = jmespath.compile(expression)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            str(error).partition("\n")[0].removesuffix(", for expression:").rstrip(":")
        ) from None
    _check_functions(parsed.parsed)
    return parsed


def _check_functions(node: Any) -> None:
    """jmespath itself looks a function up only when it has a response, and the request has been sent."""
    from jmespath.functions import Functions

    if not isinstance(node, dict):
        return
    if node["type"] == "function_expression" and (name := node["value"]) not in Functions.FUNCTION_TABLE:
        raise ValueError(f"there is no function {name}(){did_you_mean(name, Functions.FUNCTION_TABLE)}")
    for child in node["children"]:
        _check_functions(child)
