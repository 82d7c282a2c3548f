"""What both reading a reply and sending it back need to know of its items."""

from toolrun.core.messages import JsonObject
from toolrun.model.wire.lenient import objects, string

CALL_TYPES = ("function_call", "custom_tool_call", "mcp_approval_request")


def text_of(item: JsonObject) -> str:
    """The words of a message or of a reasoning item."""
    parts = objects(item.get("summary")) or objects(item.get("content"))
    return string(item.get("content")) or "".join(string(part.get("text")) for part in parts)
