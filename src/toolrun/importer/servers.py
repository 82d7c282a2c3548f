"""The `mcpServers` configuration of other MCP clients, and built-in tools: the JSON that holds secrets.

Tool files get committed, so a value is copied only if it looks harmless. Any other becomes a `${VARIABLE}`.
"""

import re
import shlex
from typing import Any

from toolrun.core.messages import JsonObject
from toolrun.core.secrets import looks_generated, looks_secret
from toolrun.importer.draft import Draft, portable_name, refused

_HARMLESS = r"[A-Za-z_-]{0,12}(-\d)?|\d{1,6}|[~.]*/[\w ./-]*|https?://[\w.:-]+[\w./-]*"
_HARMLESS_HEADERS = ("accept", "content-type", "user-agent")
_ASKED = r"\$\{(?:input|config|command):([^}]+)\}"
_REFERENCE = r"\$\{[A-Za-z_]\w*(:-)?\}"


def listed_in(document: JsonObject) -> JsonObject | None:
    """The servers by name, in Claude's and Cursor's form or in VS Code's."""
    settings = document["mcp"] if isinstance(document.get("mcp"), dict) else document
    listed = settings.get("mcpServers", settings.get("servers"))
    return listed if isinstance(listed, dict) else None


def draft(name: str, entry: Any) -> Draft:
    if problem := _problem(entry):
        return refused(name, problem)
    variables = _Variables(name)
    handler: JsonObject
    if url := _url(entry):
        handler = {"mcp": _text(url), "headers": variables.headers(entry.get("headers") or {})}
    else:
        env = {key: variables.env(key, _text(value)) for key, value in (entry.get("env") or {}).items()}
        command = _text(entry["command"])
        is_whole_line = not entry.get("args") and "/" not in command.partition(" ")[0]
        try:
            words = shlex.split(command) if is_whole_line else [command, *map(_text, entry.get("args") or ())]
        except ValueError as error:
            return refused(name, f'its "command" cannot be split into words: {str(error).lower()}')
        # toolrun takes a `cwd` as it is written, and from the tool file's folder.
        cwd, is_computed = entry.get("cwd"), "${" in str(entry.get("cwd"))
        words = variables.command(words, env, _text(cwd) if is_computed else ".")
        handler = {"mcp": words, "env": env, "cwd": None if is_computed else cwd}
    definition = {
        "type": "namespace",
        "name": name,
        "description": entry.get("description") or f"The tools of the {name} MCP server.",
        "handler": {key: value for key, value in handler.items() if value},
    }
    notes = variables.notes()
    for asked in dict.fromkeys(re.findall(_ASKED, str(entry))):
        notes.append(f'set {_variable_name(asked)} to what the editor has for "{asked}"')
    if entry.get("envFile"):
        notes.append('its "envFile" is not read; name those variables under env or pass_env')
    return Draft(name, definition, notes)


def builtin(raw: JsonObject) -> Draft:
    """A provider's own tool, as written but for its secrets."""
    name = str(raw.get("name") or raw.get("server_label") or raw["type"])
    if any(_url_holds_secret(value) for value in raw.values() if isinstance(value, str)):
        return refused(name, "its URL seems to hold a secret, which does not belong in a tool file")
    variables, definition = _Variables(name), dict(raw)
    if isinstance(raw.get("headers"), dict):
        definition["headers"] = variables.headers(raw["headers"])
    for key, value in raw.items():
        if isinstance(value, str) and looks_secret(key, ""):
            definition[key] = variables.credential(key, value)
    return Draft(name, definition, variables.notes())


def _problem(entry: Any) -> str | None:
    if not isinstance(entry, dict) or not isinstance(_url(entry) or entry.get("command"), str):
        return 'it has neither a "command" nor a "url"'
    for key, kind in (("args", list), ("env", dict), ("headers", dict)):
        if not isinstance(entry.get(key) or kind(), kind):
            return f'its "{key}" is not a JSON {"array" if kind is list else "object"}'
    if entry.get("disabled"):
        return "it is disabled"
    if _url_holds_secret(_text(_url(entry))):
        return "its URL seems to hold a secret; give that in a header instead, or write this file yourself"
    return None


def _url(entry: JsonObject) -> Any:
    return entry.get("url") or entry.get("serverUrl") or entry.get("httpUrl")


def _text(value: Any) -> str:
    """A value as text, with VS Code's `${env:NAME}` and `${input:name}` as toolrun's `${NAME}`."""
    text = str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
    text = re.sub(_ASKED, lambda found: f"${{{_variable_name(found[1])}}}", text)
    text = text.replace("${pathSeparator}", "/").replace("${/}", "/")
    return text.replace("${env:", "${").replace("${workspaceFolder}", ".").replace("${userHome}", "${HOME}")


def _variable_name(text: str) -> str:
    return portable_name(text).replace("-", "_").upper()


def _names_secret(text: str) -> bool:
    """Whether it holds something like `token=...` or `Authorization: ...`."""
    return any(looks_secret(name, "") for name in re.findall(r"""([\w-]+)["']?\s*[=:]""", text))


def _url_holds_secret(text: str) -> bool:
    # A variable holds none, be it a whole field of the query or the password.
    text = re.sub(rf"[\w-]+={_REFERENCE}(?=[&#]|$)|(?<=://)([^/@:]*:)?{_REFERENCE}@", "", text)
    text = re.sub(_REFERENCE, "x", text)
    return "://" in text and bool(
        re.search(r"://[^/]*@", text) or looks_generated(text) or _names_secret(text)
    )


class _Variables:
    def __init__(self, server: str) -> None:
        self._server = server
        self._needed: dict[str, str] = {}  # what each stands for

    def notes(self) -> list[str]:
        return [f"set {name} to {meaning}, which was not copied" for name, meaning in self._needed.items()]

    def env(self, key: str, value: str) -> str:
        harmless = (
            re.fullmatch(_HARMLESS, value) and not looks_generated(value) and not looks_secret(key, value)
        )
        if harmless or not value or re.fullmatch(_REFERENCE, value):
            return value
        return self._stand_in(
            key if key.isascii() and key.isidentifier() else _variable_name(key), "its value"
        )

    def headers(self, headers: JsonObject) -> JsonObject:
        return {
            key: _text(value) if key.lower() in _HARMLESS_HEADERS else self.credential(key, _text(value))
            for key, value in headers.items()
        }

    def credential(self, key: str, value: str) -> str:
        scheme = found[0] if (found := re.match(r"(?i)(bearer|basic|token) ", value)) else ""
        if re.fullmatch(_REFERENCE, value.removeprefix(scheme)):
            return value
        meaning = f'the value of "{key}"' + (f" after {scheme.strip()}" if scheme else "")
        return scheme + self._stand_in(_variable_name(f"{self._server}_{key}"), meaning)

    def command(self, words: list[str], env: dict[str, str], folder: str) -> list[str]:
        """The command; through `sh` if it needs a folder, or variables, which are then added to `env`."""
        safe = [self._word(word, words[at - 1] if at else "", at) for at, word in enumerate(words)]
        names = [name for word in (*safe, folder) for name in re.findall(r"\$\{([A-Za-z_]\w*)\}", word)]
        if not names and folder == ".":
            return safe
        env |= {name: f"${{{name}}}" for name in names if name not in env}
        enter = [] if folder == "." else ["cd", "--", _shell_word(folder), "&&"]
        return ["sh", "-c", " ".join([*enter, "exec", *map(_shell_word, safe)])]

    def _word(self, word: str, before: str, position: int) -> str:
        if re.fullmatch(rf"([\w-]+[=:] ?)?(\w+ )?{_REFERENCE}", word):
            return word
        follows_flag = (
            re.fullmatch(r"-[\w-]+", before) and looks_secret(before, "") and not word.startswith("--")
        )
        is_path = word.startswith(("/", "~/", "./", "../"))
        if (
            follows_flag
            or _names_secret(word)
            or _url_holds_secret(word)
            or (looks_generated(word) and not is_path)
        ):
            name = _variable_name(f"{self._server}_arg_{position}")
            return self._stand_in(name, f"item {position} of args" if position else "the command")
        return word

    def _stand_in(self, name: str, meaning: str) -> str:
        self._needed[name] = f"{meaning} in the source"
        return f"${{{name}}}"


def _shell_word(word: str) -> str:
    parts = re.split(r"(\$\{[A-Za-z_]\w*\})", word)
    return (
        "".join(f'"{part}"' if at % 2 else shlex.quote(part) for at, part in enumerate(parts) if part) or "''"
    )
