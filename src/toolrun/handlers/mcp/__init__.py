"""Tools that live in an MCP server."""

from toolrun.handlers.base import Handler, HandlerKind, Host
from toolrun.handlers.mcp.settings import HEADERS_NEED_URL, McpSettings
from toolrun.yamlfile.keys import TEXT_BY_NAME, TEXTS, Key


def _handler(host: Host) -> Handler:
    from toolrun.handlers.mcp.handler import McpHandler

    return McpHandler(host)


KIND = HandlerKind(
    "mcp",
    {
        "mcp": Key(TEXTS, "The URL of a namespace's MCP server, or the words of its command."),
        "headers": Key(TEXT_BY_NAME, "HTTP headers for an MCP server's URL."),
    },
    McpSettings,
    _handler,
    exclusive={"headers": HEADERS_NEED_URL},
    lists_members='an MCP server gives several tools; add "type: namespace"',
)
