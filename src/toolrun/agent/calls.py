"""Deciding whether a model's call may run, and wording a refusal so that the model can mend it."""

from collections.abc import Iterable
from typing import NamedTuple

from toolrun.core.errors import did_you_mean
from toolrun.core.json_text import parsed_arguments
from toolrun.core.messages import Call, JsonObject
from toolrun.core.names import MODES
from toolrun.core.tool import Tool
from toolrun.model.tool_adapter import ToolAdapter
from toolrun.tools.toolbox import BadCall, Refused

_LISTED_TOOLS = 30


class CheckedCall(NamedTuple):
    call: Call
    tool: Tool
    arguments: JsonObject

    @property
    def read_only(self) -> bool:
        # With no handler, it is the local search or a provider's MCP tool.
        return self.tool.handler.read_only if self.tool.handler else not self.call.remote

    @property
    def confirm(self) -> bool:
        return self.call.remote or bool(self.tool.handler and self.tool.handler.confirm)

    @property
    def lane(self) -> str | None:
        """Neighbours in the same lane run together."""
        if self.read_only:
            return "read_only"
        return "parallel" if self.tool.handler and self.tool.handler.parallel else None


def check_call(call: Call, offer: ToolAdapter, choice: str, loaded: Iterable[str]) -> CheckedCall:
    """Raises Refused. Servers may ignore the choice, the allowed tools and the schema, so none is trusted."""
    toolbox = offer.toolbox
    tool = toolbox.tools.get(call.name.partition(".")[0]) if call.remote else offer.find(call.name)
    if not tool:
        names = [spec.name for spec in offer.specs(loaded) if not spec.builtin]
        listed = f". The tools are: {', '.join(names[:_LISTED_TOOLS])}." if names else "."
        raise Refused(f"there is no such tool{did_you_mean(call.name, names) or listed}")
    if choice == "none":
        raise Refused("no tool may be called for this prompt. Answer without one.")
    if choice not in (*MODES, tool.name):
        raise Refused(f"only {offer.address(toolbox.tools[choice])[1]} may be called now.")
    if call.remote:
        toolbox.require_allowed(tool)
        arguments = parsed_arguments(call.arguments)
        return CheckedCall(call, tool, arguments if isinstance(arguments, dict) else {"arguments": arguments})
    try:
        return CheckedCall(call, tool, toolbox.check(tool, call.arguments, offer.sends_nulls(tool)))
    except BadCall as fault:
        sentence = str(fault) if str(fault).endswith("?") else f"{fault}."
        raise BadCall(f"{sentence} Call it again with that fixed.") from None
