"""What an `mcp:` handler names."""

import re
import shlex
from collections.abc import Iterable

from toolrun.core.messages import JsonObject
from toolrun.core.tool import HandlerSpec, KindSettings
from toolrun.handlers.base import BadSetting
from toolrun.handlers.scripts import scripts_among

HEADERS_NEED_URL = '"headers" are sent only to an MCP server that has a URL'


class McpSettings(KindSettings):
    """A server has either a `command` or a `url`."""

    def __init__(self, values: JsonObject) -> None:
        server = values["mcp"]
        self.command: tuple[str, ...] = tuple(server) if isinstance(server, list) else ()
        self.url: str = "" if self.command else server
        self.headers = values.get("headers", {})
        if self.url and not re.match(r"https?://\S+$", self.url):
            message = "an MCP server is an http(s) URL, or a command as a list: [npx, -y, some-server]"
            raise BadSetting("mcp", message)
        if self.command and "headers" in values:
            raise BadSetting("headers", HEADERS_NEED_URL)
        self.has_process = bool(self.command)
        self.commands, self.urls = ([shlex.join(self.command)], []) if self.command else ([], [self.url])

    def code_files(self, spec: HandlerSpec) -> Iterable[str]:
        return scripts_among(self.command, spec)
