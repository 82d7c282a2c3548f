"""An inventory of tool files, as lines for a person to read."""

from toolrun.core.diagnostics import escaped
from toolrun.toolfile.inventory import Inventory

_LISTED_TOOLS = 20


def inventory_lines(found: Inventory) -> list[str]:
    """Only the list of tools is ever shortened: what is left out of the others could be the harmful one."""
    more = len(found.tools) - _LISTED_TOOLS
    tools = [*found.tools[:_LISTED_TOOLS], f"and {more:,} more"] if more > 0 else found.tools
    variables = ["* (every secret)" if name == "*" else name for name in found.variables]
    rows = [
        ("tools", ", ".join(tools)),
        *(("starts", command) for command in found.commands),
        ("connects to", ", ".join(found.hosts)),
        ("asks for", ", ".join(variables)),
    ]
    return [f"  {label + ':':13}{escaped(text)}" for label, text in rows if text]
