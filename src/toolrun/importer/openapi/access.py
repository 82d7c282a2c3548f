"""Where an operation is sent and how it signs in, as handler keys with `${NAME}` variables.

A stranger chose the document's host and all its words. So that it cannot have a secret of the user's sent
there, the variables have a prefix of their own, and no text of the document can become one.
"""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import quote

from toolrun.core import urls
from toolrun.core.diagnostics import quoted
from toolrun.core.messages import JsonObject
from toolrun.handlers.http.keys import TOKEN
from toolrun.handlers.http.settings import FRAMING_HEADERS
from toolrun.importer.openapi.document import Document, Unusable, listed, mapping, text
from toolrun.importer.openapi.operations import Operation
from toolrun.importer.openapi.words import numbered, snake

_HEADER_PARAMETER = {"type": "apiKey", "in": "header", "name": "Authorization"}


def literal(url: str) -> str:
    """Part of a URL, in which nothing can be read as a variable or a placeholder."""
    return re.sub(r"\$$", "%24", quote(url, safe="/%!$&'()*+,;=:@?[]", errors="replace"))


def server_of(operation: Operation) -> str:
    """The first server that has a whole URL, or else the first's path."""
    found = [_filled(mapping(server)) for server in listed(operation.raw.get("servers"))]
    return next((url for url in found if _is_whole(url)), found[0] if found else "")


def _filled(server: JsonObject) -> str:
    def default(found: re.Match[str]) -> str:
        variable = mapping(mapping(server.get("variables")).get(found[1]))
        choices = [variable["default"]] if "default" in variable else listed(variable.get("enum"))
        return text(choices[0]) if choices else found[0]

    url = re.sub(r"\{([^{}]+)\}", default, text(server.get("url")).strip()).rstrip("/")
    return f"https:{url}" if url.startswith("//") else url


def _is_whole(url: str) -> bool:
    return not urls.problem(url) and "{" not in url and "}" not in url


class Access:
    """`taken` are the variables that are somebody else's."""

    def __init__(
        self, document: Document, operations: list[Operation], name: str, server: str, taken: Collection[str]
    ) -> None:
        self._document, self._server, self._taken = document, server, set(taken)
        self._prefix = f"TOOL_{snake(name).upper()}"
        root = document.root
        self._schemes = mapping(
            root.get("securityDefinitions") or mapping(root.get("components")).get("securitySchemes")
        )
        self._popularity = Counter(name for each in operations for way in _ways(each) for name in way)
        self._variables: dict[tuple[str, str], str] = {}
        self.meanings: dict[str, str] = {}  # of the variables that the user has to set
        # The most used come first, and so get the plainest variables.
        for url, _ in Counter(map(server_of, operations)).most_common():
            self._variable("URL", server or url)
        for operation in operations:  # so that no variable's name depends on which of them are imported
            with suppress(Unusable):
                self.handler_keys(operation)

    def handler_keys(self, operation: Operation) -> JsonObject:
        """Raises Unusable."""
        keys: JsonObject = {"base_url": self._base_url(server_of(operation))}
        ways = _ways(operation)
        if not self._popularity:  # a document that never says where its schemes apply
            ways = [{}, *({name: []} for name in self._schemes)]
        reasons = []
        for way in sorted(filter(None, ways), key=self._preference):
            try:
                schemes = {name: self._scheme(name) for name in way}
            except Unusable as reason:
                reasons.append(reason)
                continue
            for name, scheme in schemes.items():
                self._sign(keys, name, scheme, is_optional={} in ways)
            break
        else:
            if reasons and {} not in ways:
                raise reasons[0]
        is_signed = "basic_auth" in keys or "authorization" in map(str.lower, keys.get("headers", ()))
        for parameter in () if is_signed else operation.parameters:
            if parameter.get("in") == "header" and text(parameter.get("name")).lower() == "authorization":
                self._sign(
                    keys, "Authorization", _HEADER_PARAMETER, is_optional=not parameter.get("required")
                )
        return keys

    def _preference(self, way: JsonObject) -> tuple[int, int, bool]:
        """The most used comes first, and then the one with the fewest variables."""
        return -min(self._popularity[name] for name in way), len(way), "basic" in " ".join(way).lower()

    def _base_url(self, url: str) -> str:
        variable = self._variable("URL", self._server or url)
        if self._server or _is_whole(url):
            return f"${{{variable}:-{literal(self._server or url)}}}"
        self.meanings[variable] = "the API's base URL" + (
            f", which the document gives as {quoted(url)}" if url else ""
        )
        return f"${{{variable}}}"

    def _scheme(self, name: str) -> JsonObject:
        # A scheme that is not defined is most likely a token.
        scheme = self._document.resolved(self._schemes.get(name)) or {"type": "oauth2"}
        kind, place, key = (text(scheme.get(each)) for each in ("type", "in", "name"))
        if kind == "apiKey":
            is_name = re.fullmatch(TOKEN if place != "query" else r"[!-<>-~]+", key) and "$" not in key
            if place in ("header", "query", "cookie") and is_name and key.lower() not in FRAMING_HEADERS:
                return scheme
        elif kind == "http":
            kind = text(scheme.get("scheme")) or "bearer"
            if kind.isascii() and kind.isalnum() and kind.lower() not in ("digest", "negotiate", "ntlm"):
                return {"type": "basic"} if kind.lower() == "basic" else {"word": kind.capitalize()}
        elif kind in ("basic", "oauth2", "openIdConnect"):
            return {"type": kind, "word": "Bearer"}
        raise Unusable(
            f"toolrun cannot sign in by its security scheme {quoted(name)} ({kind or 'of no type'})"
        )

    def _sign(self, keys: JsonObject, name: str, scheme: JsonObject, *, is_optional: bool) -> None:
        def reference(suffix: str, owner: str, meaning: str) -> str:
            variable = self._variable(suffix, owner)
            self.meanings[variable] = meaning
            return f"${{{variable}{':-' * is_optional}}}"

        if scheme.get("type") == "basic":
            user = reference("USER", "", "the user's name")
            keys["basic_auth"] = f"{user}:{reference('PASSWORD', '', 'the password')}"
        elif scheme.get("type") != "apiKey":
            token = reference("TOKEN", scheme["word"], "an access token")
            keys.setdefault("headers", {})["Authorization"] = f"{scheme['word']} {token}"
        else:
            place, key = scheme["in"], text(scheme["name"])
            whole = "the whole value of" if key.lower() == "authorization" else "the key for"
            value = reference(
                "API_KEY", name, f"{whole} the {place.replace('query', 'query parameter')} {key}"
            )
            if place == "cookie":
                earlier = keys.setdefault("headers", {}).get("Cookie")
                keys["headers"]["Cookie"] = "; ".join(filter(None, [earlier, f"{key}={value}"]))
            else:
                keys.setdefault("headers" if place == "header" else "query", {})[key] = value

    def _variable(self, suffix: str, owner: str) -> str:
        if (suffix, owner) not in self._variables:
            self._variables[suffix, owner] = numbered(f"{self._prefix}_{suffix}", self._taken, 200)
        return self._variables[suffix, owner]


def _ways(operation: Operation) -> list[JsonObject]:
    """The ways to sign in, each the names of the schemes that it needs. An empty one needs none."""
    return [way for way in listed(operation.raw.get("security")) if isinstance(way, dict)]
