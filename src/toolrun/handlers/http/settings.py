"""What an `http:` handler names."""

import re
from collections.abc import Mapping

from toolrun.core import urls
from toolrun.core.diagnostics import quoted
from toolrun.core.errors import did_you_mean
from toolrun.core.messages import JsonObject
from toolrun.core.secrets import Secrets
from toolrun.core.tool import KindSettings, Tool
from toolrun.handlers.base import BadSetting
from toolrun.handlers.http.keys import MEDIA_TYPES, STYLES, TOKEN, Sending
from toolrun.handlers.http.variables import VARIABLE, Variables

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY")
SAFE_METHODS = ("GET", "HEAD")
BODILESS_METHODS = ("GET", "HEAD", "DELETE")
# These decide where a request goes and where it ends, so no argument may set them.
FRAMING_HEADERS = ("host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "expect")
PART = rf"({VARIABLE})|\{{([^{{}}]+)\}}"  # of a URL: a variable, or an argument's placeholder
_TARGET = rf"((?:(?i:https?)://|(?=\$\{{))(?:{VARIABLE}|[^/?{{}}])*+)?((?:{VARIABLE}|[^?])*+)(?:\?(.*))?"
_EXAMPLE = "as in GET /tickets/{id} or GET https://example.com/tickets"


class HttpSettings(KindSettings):
    """The URL is `root`, which no argument has a part in, then `path` and `query_text`."""

    has_process = False

    def __init__(self, values: JsonObject) -> None:
        self.method, self._target = _method_and_target(values["http"])
        root, path, self.query_text = _split(self._target)
        self.is_relative = not root
        self.root: str = root or values.get("base_url", "")
        if not self.root:
            raise BadSetting("http", 'this is not a whole URL; add "base_url", or start it with https://')
        self.path = f"/{path}" if path and not path.startswith("/") else path
        self.urls = [self.root]
        self.in_path, self.in_query = placeholders(self.path), placeholders(self.query_text)
        # A member's header replaces its namespace's in any letter case.
        self.headers = dict({each[0].lower(): each for each in values.get("headers", {}).items()}.values())
        self.query: Mapping[str, str] = values.get("query", {})
        self.basic_auth: str = values.get("basic_auth", "")
        self.select: str = values.get("select", "").strip()
        self.send: Mapping[str, Sending] = values.get("send", {})
        self.names_body = "body" in values
        self.media_type: str = values.get("body") or self._usual_media_type()
        for name in self.send:
            if problem := self._sending_problem(name):
                raise BadSetting("send", problem, name)

    def sending(self, name: str) -> Sending:
        """How an argument is sent, with its place and its name filled in."""
        written = self.send.get(name, Sending())
        if name in self.in_path:
            usual = "path"
        elif name in self.in_query or (self.method in BODILESS_METHODS and not written.file):
            usual = "query"
        else:
            usual = "body"
        return written._replace(place=written.place or usual, name=written.name or name)

    @property
    def encoding(self) -> str:
        """json, form or multipart; or nothing for a body that is sent as it is."""
        return encoding_of(self.media_type)

    def defaults(self, written: JsonObject) -> JsonObject:
        if self.method in SAFE_METHODS:
            return {"read_only": True}
        return {"confirm": not written.get("read_only")}

    def templates(self) -> dict[tuple[str, ...], str]:
        texts = super().templates() | {("query", name): text for name, text in self.query.items()}
        texts["http",] = self._target
        if self.is_relative:
            texts["base_url",] = self.root
        if self.basic_auth:
            texts["basic_auth",] = self.basic_auth
        return texts

    def labelled_values(self) -> Mapping[str, str]:
        hidden = [*urls.secrets_in(self.root), *urls.secrets_in(self._target)]
        hidden.append(re.sub(rf"^(?:{VARIABLE}|[^:])*+:(?=.)", "", self.basic_auth))  # less the user's name
        return {**self.query, **self.headers, "(password)": " ".join(hidden)}

    def require_variables(self, tool: Tool, secrets: Secrets) -> None:
        variables = Variables(tool, secrets)
        variables.root(self.root, "base_url" if self.is_relative else "http")
        variables.filled(self._target, "http")
        variables.headers(self.headers, self.basic_auth)
        variables.given(self.query, "query")

    def _usual_media_type(self) -> str:
        for name, text in self.headers.items():
            if name.lower() == "content-type" and encoding_of(text):
                return text
        files = {self.sending(name).place for name, written in self.send.items() if written.file}
        if "whole_body" in files:
            return "application/octet-stream"
        return MEDIA_TYPES["multipart" if files else "json"]

    def _sending_problem(self, name: str) -> str | None:
        place, wire_name, style, _, is_file = self.sending(name)
        if place == "path" and name not in self.in_path:
            return f'"http" has no {{{name}}} in its path'
        if style and style not in STYLES[place]:
            return f"the style {style} does not suit an argument in the {place.replace('_', ' ')}"
        if place in ("header", "cookie") and not re.fullmatch(TOKEN, wire_name):
            return f"{quoted(wire_name)} cannot be the name of a {place}"
        if place == "header" and wire_name.lower() in FRAMING_HEADERS:
            return f"no argument may set the header {wire_name}"
        if is_file and (place, self.encoding == "multipart") not in (("whole_body", False), ("body", True)):
            return 'a file is either a field of a multipart body, or "in: whole_body"'
        if place == "whole_body" and sum(each.place in ("body", place) for each in self.send.values()) > 1:
            return "this is the whole body, so no other argument can go in the body"
        return None


def placeholders(text: str) -> list[str]:
    return [name for _, name in re.findall(PART, text) if name]


def encoding_of(media_type: str) -> str:
    """The key of MEDIA_TYPES that says how to write such a body, if one does."""
    bare = media_type.partition(";")[0].strip().lower()
    if bare.endswith(("/json", "+json")):
        return "json"
    return next((name for name, known in MEDIA_TYPES.items() if known == bare), "")


def _method_and_target(text: str) -> tuple[str, str]:
    method, *rest = text.split(maxsplit=1)
    if not rest:
        raise BadSetting("http", f"write a method and then a URL or a path, {_EXAMPLE}")
    if method.upper() not in METHODS:
        advice = did_you_mean(method.upper(), METHODS) or f"; start with one, {_EXAMPLE}"
        raise BadSetting("http", f"{quoted(method)} is not an HTTP method{advice}")
    return method.upper(), rest[0].strip()


def _split(target: str) -> tuple[str, str, str]:
    if re.search(r"\s", target):
        raise BadSetting("http", "a URL holds no space or line break; write %20 for a space")
    if re.search("[{}]", re.sub(PART, "", target)):
        raise BadSetting(
            "http", "write {name} for an argument and ${NAME} for a variable, and no other braces"
        )
    found = re.fullmatch(_TARGET, target)
    assert found
    root, path, query = found.groups("")
    if root and path and not path.startswith("/"):
        raise BadSetting("http", 'an argument cannot choose the host; put a "/" before the placeholder')
    if root and "${" not in root and (problem := urls.problem(root)):
        raise BadSetting("http", f"this {problem}")
    if not root and re.match(r"[^/]*://", path):
        raise BadSetting("http", "a URL must start with http:// or https://")
    return root, path, query
