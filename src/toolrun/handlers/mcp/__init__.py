"""Tools that live in an MCP server."""

from toolrun.handlers.mcp.handler import McpHandler, require_sdk

__all__ = ["McpHandler", "require_sdk"]
