"""Running a tool's handler: a shell script, a Python function or a call to an MCP server."""

from toolrun.handlers.job import Cancel, Output
from toolrun.handlers.runner import Handlers

__all__ = ["Cancel", "Handlers", "Output"]
