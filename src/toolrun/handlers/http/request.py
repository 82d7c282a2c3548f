"""A call's arguments as a request. None of them can change its host or its route, or add a header."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any
from urllib.parse import quote, urlsplit, urlunsplit

import httpx

from toolrun.core.diagnostics import quoted
from toolrun.core.errors import HandlerFailed
from toolrun.core.messages import Reason
from toolrun.core.secrets import Secrets
from toolrun.core.version import VERSION
from toolrun.handlers.http import styles
from toolrun.handlers.http.keys import Sending
from toolrun.handlers.http.settings import BODILESS_METHODS, PART, HttpSettings, placeholders
from toolrun.handlers.http.styles import Escape, Pair, as_json, as_text, percent
from toolrun.handlers.http.uploads import Upload, open_upload
from toolrun.handlers.http.variables import Variables
from toolrun.handlers.job import Job

_USUAL_HEADERS = {
    "user-agent": f"toolrun/{VERSION}",
    "accept": "application/json, */*;q=0.8",
    "accept-encoding": "gzip",
}
_IN_URLS = "/%!$&'()*+,;=:@"  # what the file's own text may hold as it is


class RequestBuilder:
    """The maker of one call's request. Files to upload stay open as long as `opened`."""

    def __init__(self, job: Job, secrets: Secrets, opened: ExitStack) -> None:
        self._job, self._secrets, self._opened = job, secrets, opened
        self._settings = job.settings(HttpSettings)
        self._variables = Variables(job.tool, secrets)

    def build(self) -> httpx.Request:
        """Raises HandlerFailed for arguments that cannot be sent, and UsageError for a variable."""
        try:
            url, headers = self._url(), self._headers()
            media_type, body = self._body()
            if media_type:
                headers.setdefault("content-type", media_type)
            elif "files" in body:
                headers.pop("content-type", None)  # httpx's has the boundary
            encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
            return httpx.Request(self._settings.method, url, headers=encoded, **body)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise _refused(f"its request cannot be written: {error}") from None

    def _placed(self, place: str) -> list[tuple[Sending, Any]]:
        """The arguments that go there, other than through a placeholder."""
        written = self._settings.in_query if place == "query" else ()
        found = [
            (self._settings.sending(name), value)
            for name, value in self._job.arguments.items()
            if name not in written
        ]
        placed = [(how, value) for how, value in found if how.place == place]
        # An undeclared argument must not stand in for one that has that name in the request.
        names = [how.name for how, _ in placed]
        if len(set(names)) < len(names):
            raise _refused(f"two arguments set {quoted(max(names, key=names.count))} in the {place}")
        return placed

    def _url(self) -> str:
        settings = self._settings
        root = urlsplit(self._variables.root(settings.root, "base_url" if settings.is_relative else "http"))
        path = self._filled(settings.path, in_path=True)
        written = filter(None, [root.query, *map(self._query_part, settings.query_text.split("&"))])
        fixed = [(percent(k), percent(v)) for k, v in self._variables.given(settings.query, "query").items()]
        query = [*written, *map("=".join, fixed)]
        taken = [pair.partition("=")[0] for part in query for pair in part.split("&")]
        query += map("=".join, self._pairs("query", percent, taken))
        whole_path = root.path.rstrip("/") + path if path else root.path
        return urlunsplit((root.scheme, root.netloc, whole_path, "&".join(query), ""))

    def _query_part(self, text: str) -> str:
        """One `name=value` of the query in `http`, or nothing if it has an argument that was not given."""
        is_whole = all(self._job.arguments.get(name) is not None for name in placeholders(text))
        return self._filled(text, in_path=False) if is_whole else ""

    def _filled(self, template: str, *, in_path: bool) -> str:
        """In one pass, so that what has been filled in is never read as a variable or a placeholder."""

        def fill(found: re.Match[str]) -> str:
            variable, name, text = found.groups()
            if name:
                return self._path_value(name) if in_path else self._in_one_text(name)
            if variable and not in_path:
                return percent(self._variables.filled(variable, "http"))
            return quote(text or self._variables.filled(variable, "http"), _IN_URLS, errors="surrogateescape")

        return re.sub(rf"{PART}|(\$|[^${{]+)", fill, template)

    def _in_one_text(self, name: str) -> str:
        return styles.one_text(self._job.arguments[name], self._settings.sending(name), percent)

    def _path_value(self, name: str) -> str:
        value, how = self._job.arguments.get(name), self._settings.sending(name)
        if value is None or not styles.one_text(value, Sending(), str):
            raise _refused(f"{quoted(name)} is part of the URL's path, and cannot be empty or left out")
        # Some gateways decode a slash and then resolve the dots, so encoding is not enough for these.
        for text in (styles.one_text(value, Sending(), str), styles.one_text(value, how, str)):
            if {".", ".."}.intersection(re.split(r"[/\\]", text)):
                raise _refused(
                    f'{quoted(name)} is part of the URL\'s path, and cannot have a step "." or ".."'
                )
        return self._in_one_text(name)

    def _pairs(self, place: str, escape: Escape, fixed: Iterable[str] = ()) -> list[Pair]:
        placed = [(how, value) for how, value in self._placed(place) if value is not None]
        return [pair for how, value in placed for pair in self._own_pairs(how, value, escape, fixed)]

    def _own_pairs(self, how: Sending, value: Any, escape: Escape, fixed: Iterable[str] = ()) -> list[Pair]:
        """An object's keys become names, but none that belongs to the file or to another argument."""
        found, taken = styles.pairs(value, how, escape), set(fixed)
        if isinstance(value, dict):
            others = map(self._settings.sending, self._job.tool.parameters.get("properties", ()))
            taken |= {escape(each.name) for each in others if each.place == how.place and each != how}
        if clash := next((name for name, _ in found if name in taken), None):
            raise _refused(f"{quoted(how.name)} cannot set {quoted(clash)} in the {how.place}")
        return found

    def _headers(self) -> dict[str, str]:
        given = {}
        for how, value in self._placed("header"):
            if value is not None:
                given[how.name.lower()] = text = styles.one_text(value, how, str).strip(" \t")
                if re.search(r"[\x00-\x1f\x7f]", text):
                    raise _refused(f"the header {how.name} cannot hold a line break or a control character")
        headers = _USUAL_HEADERS | given
        headers |= self._variables.headers(self._settings.headers, self._settings.basic_auth)
        fixed = list(filter(None, map(str.strip, headers.get("cookie", "").split(";"))))
        if cookies := self._pairs("cookie", percent, [each.partition("=")[0] for each in fixed]):
            headers["cookie"] = "; ".join([*fixed, *map("=".join, cookies)])
        return headers

    def _body(self) -> tuple[str, dict[str, Any]]:
        """The media type, unless httpx chooses it, and the keywords that give httpx the body."""
        settings, fields = self._settings, self._placed("body")
        if any(how.place == "whole_body" for how in settings.send.values()):
            return self._whole_body(fields)
        declared = map(settings.sending, self._job.tool.parameters.get("properties", ()))
        is_expected = settings.names_body or any(how.place == "body" for how in declared)
        if fields or (is_expected and settings.method not in BODILESS_METHODS):
            return self._encoded(fields)
        return "", {}

    def _whole_body(self, strays: list[tuple[Sending, Any]]) -> tuple[str, dict[str, Any]]:
        if strays:
            raise _refused(f"{quoted(strays[0][0].name)} has no place in the request")
        media_type, encoding = self._settings.media_type, self._settings.encoding
        for how, value in self._placed("whole_body"):
            if how.file and value is not None:
                return media_type, {"content": self._upload(value).file}
            if encoding == "json":
                return media_type, {"content": as_json(value).encode()}
            if encoding and isinstance(value, dict):
                return self._encoded([(Sending("whole_body", name), item) for name, item in value.items()])
            if value is not None:
                return media_type, {"content": as_text(value).encode()}
        return "", {}

    def _encoded(self, fields: list[tuple[Sending, Any]]) -> tuple[str, dict[str, Any]]:
        media_type, encoding = self._settings.media_type, self._settings.encoding
        given = [(how, value) for how, value in fields if value is not None]
        if encoding == "multipart":
            return "", {"files": [part for how, value in given for part in self._parts(how, value)]}
        if encoding == "form":
            text = "&".join("=".join(pair) for each in given for pair in self._own_pairs(*each, percent))
        elif encoding == "json":
            text = as_json({how.name: value for how, value in fields})
        elif given:
            raise HandlerFailed(f'could not run: a body of {media_type} needs an argument "in: whole_body"')
        else:
            return "", {}
        return media_type, {"content": text.encode()}

    def _parts(self, how: Sending, value: Any) -> list[tuple[str, Any]]:
        items = value if isinstance(value, list) and how.style != "json" else [value]
        if how.file:
            return [(how.name, tuple(self._upload(path))) for path in items]
        if how.style not in ("", "json") or how.explode is not None:
            return [(name, (None, text)) for name, text in self._own_pairs(how, value, str)]
        return [
            (how.name, (None, as_json(item), "application/json"))
            if how.style or isinstance(item, dict | list)
            else (how.name, (None, as_text(item)))
            for item in items
        ]

    def _upload(self, path: Any) -> Upload:
        try:
            upload = open_upload(as_text(path), self._job.spec.cwd, self._secrets)
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise _refused(f"{quoted(path)} cannot be uploaded: {reason}") from None
        self._opened.enter_context(upload.file)
        return upload


def _refused(cause: str) -> HandlerFailed:
    return HandlerFailed(cause, verb="was not run", reason=Reason.BAD_ARGUMENTS)
