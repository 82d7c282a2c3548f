"""Filling `${NAME}` into the parts of a request that the file fixes."""

import re
from binascii import b2a_base64
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

from toolrun.core import urls
from toolrun.core.errors import UsageError
from toolrun.core.secrets import Secrets, expand, looks_secret
from toolrun.core.tool import Tool
from toolrun.handlers.environment import own_variables

VARIABLE = r"\$\{[A-Za-z_][A-Za-z0-9_]*(?::-[^}]*)?\}"


class Variables:
    """The values for one tool. Each method may raise UsageError, and masks the credentials that it meets."""

    def __init__(self, tool: Tool, secrets: Secrets) -> None:
        self._tool, self._secrets = tool, secrets
        own = own_variables(tool, tool.handler, secrets) if tool.handler else {}
        self._environ = secrets.environ | own if own else secrets.environ

    def filled(self, text: str, key: str) -> str:
        if "${" not in text:
            return text
        for name in self._secrets.names.intersection(re.findall(r"\$\{(\w+)", text)):
            self._hide_in_urls(name, self._environ.get(name, ""))
        return expand(text, self._environ, self._where(key)).strip()

    def root(self, text: str, key: str) -> str:
        return urls.checked(self.filled(text, key), self._where(key))

    def given(self, texts: Mapping[str, str], key: str) -> dict[str, str]:
        """Without those that are empty, or whose variables all are: that makes a credential optional."""
        values = {}
        for name, text in texts.items():
            if value := self._unless_empty(text, f"{key}.{name}"):
                values[name] = value
                if looks_secret(name, value):
                    self._secrets.hide(name, secret := value.rpartition(" ")[2])  # without "Bearer"
                    self._hide_in_urls(name, secret)
        return values

    def headers(self, texts: Mapping[str, str], basic_auth: str) -> dict[str, str]:
        """By their names in lower case."""
        headers = {}
        if login := self._unless_empty(basic_auth, "basic_auth"):
            token = b2a_base64(login.encode(errors="surrogateescape"), newline=False).decode()
            self._secrets.hide("basic_auth", token)
            headers["authorization"] = f"Basic {token}"
        for name, value in self.given(texts, "headers").items():
            if not (value.isascii() and value.isprintable()):
                message = f"{self._where(f'headers.{name}')} holds a line break or a character outside ASCII"
                raise UsageError(message, "check its value")
            headers[name.lower()] = value
        return headers

    def _unless_empty(self, text: str, key: str) -> str:
        values = [self.filled(variable, key) for variable in re.findall(VARIABLE, text)]
        return self.filled(text, key).strip() if any(values) or not values else ""

    def _hide_in_urls(self, name: str, value: str) -> None:
        """A server may repeat the URL that it was asked for."""
        data = value.strip().encode(errors="surrogateescape")
        for spelling in {quote(data, safe=""), quote(data), quote_plus(data)} - {value}:
            self._secrets.hide(name, spelling)

    def _where(self, key: str) -> str:
        return f"{self._tool.location}: {key} of {self._tool.name}"
