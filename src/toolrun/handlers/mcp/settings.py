"""What an `mcp:` handler names."""

import re
import shlex
from collections.abc import Iterable

from toolrun.core import urls
from toolrun.core.errors import UsageError
from toolrun.core.messages import JsonObject
from toolrun.core.secrets import Secrets, expand
from toolrun.core.tool import HandlerSpec, KindSettings
from toolrun.handlers.base import BadSetting
from toolrun.handlers.scripts import scripts_among

HEADERS_NEED_URL = '"headers" are sent only to an MCP server that has a URL, or by an http handler'


class McpSettings(KindSettings):
    """A server has either a `command` or a `url`."""

    def __init__(self, values: JsonObject) -> None:
        server = values["mcp"]
        self.command: tuple[str, ...] = tuple(server) if isinstance(server, list) else ()
        self.url: str = "" if self.command else server
        self.headers = values.get("headers", {})
        if self.url and not re.match(r"(https?://|\$\{)\S+$", self.url):
            message = "an MCP server is an http(s) URL, or a command as a list: [npx, -y, some-server]"
            raise BadSetting("mcp", message)
        if unknown := re.search(r"\$\{(?![A-Za-z_]\w*(:-[^}]*)?\})[^}]*\}?", self.url):
            raise BadSetting("mcp", f"toolrun cannot fill in {unknown[0]}; name a variable, as ${{NAME}}")
        if self.command and "headers" in values:
            raise BadSetting("headers", HEADERS_NEED_URL)
        self.has_process = bool(self.command)
        self.commands, self.urls = ([shlex.join(self.command)], []) if self.command else ([], [self.url])

    def templates(self) -> dict[tuple[str, ...], str]:
        return super().templates() | ({("mcp",): self.url} if self.url else {})

    def filled_url(self, secrets: Secrets, where: str) -> str:
        """The URL with its variables filled in. The secrets in it are masked from here on."""
        url = expand(self.url, secrets.environ, where).strip()
        for value in urls.secrets_in(url):
            secrets.hide("url", value)
        if url != self.url and (problem := urls.problem(url)):
            raise UsageError(f"{where}, {self.url}, {problem}", "check the value of its variable")
        return url

    def code_files(self, spec: HandlerSpec) -> Iterable[str]:
        return scripts_among(self.command, spec)
