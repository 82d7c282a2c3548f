"""An agent's argument as a spreadsheet writes it: TRUE for true, and in many countries 1,5 for 1.5."""

import re
from typing import Any

from toolrun.core.messages import JsonObject
from toolrun.schema.assignments import parse_value
from toolrun.workflows.batch.record import BadRow

_THOUSANDS_OR_DECIMALS = r"-?[1-9]\d{0,2}[.,]\d{3}"
_WITH_DECIMAL_COMMA = r"-?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?"


def argument_in(cell: str, parameters: JsonObject, name: str, separator: str) -> Any:
    """The value, or the text from which it is read as on a command line. Raises BadRow."""
    word = cell.strip().lower()
    if word in ("true", "false") and isinstance(flag := parse_value(parameters, name, word), bool):
        return flag
    # Semicolons are what a spreadsheet saves where the comma marks decimals.
    if separator != ";" or not _is_numeric(parameters, name):
        return cell
    if re.fullmatch(_THOUSANDS_OR_DECIMALS, word):
        mark = "dot" if "." in word else "comma"
        raise BadRow(
            f'the {mark} in "{name}" could mark thousands or decimals, as the cells are separated by '
            "semicolons; save it with no thousands separator, and with more or fewer decimals than three"
        )
    return word.replace(".", "").replace(",", ".") if re.fullmatch(_WITH_DECIMAL_COMMA, word) else cell


def _is_numeric(parameters: JsonObject, name: str) -> bool:
    """Whether it has a type that is not text. Any but a number would refuse these cells in either form."""
    schema = parameters.get("properties", {}).get(name)
    is_typed = isinstance(schema, dict) and schema.keys() & {"type", "enum", "anyOf", "oneOf", "$ref"}
    return bool(is_typed) and parse_value(parameters, name, "0") == 0
