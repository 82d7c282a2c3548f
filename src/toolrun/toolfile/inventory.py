"""What tool files would run, reach and read, for a person who is deciding whether to trust them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from toolrun.core.tool import Tool
from toolrun.toolfile.load import load_files


class Inventory(NamedTuple):
    tools: list[str]
    commands: list[str]  # that start MCP servers or interpreters
    hosts: list[str]
    variables: list[str]  # of the user's environment: names, and the globs of `pass_env`


def inventory(tools: Iterable[Tool]) -> Inventory:
    found = Inventory([], [], [], [])
    for tool in tools:
        found.tools.append(f"{tool.name}.*" if tool.kind == "server" else tool.name)
        templates = list(_texts(tool.definition))
        urls = [text for text in templates if re.match(r"https?://", text)]
        if handler := tool.handler:
            templates += [*handler.env.values(), *handler.settings.headers.values(), *handler.settings.urls]
            found.variables.extend(handler.pass_env)
            found.commands.extend(handler.settings.commands)
            urls += handler.settings.urls
        found.hosts.extend(map(_host, urls))
        found.variables.extend(re.findall(r"\$\{(\w+)", " ".join(templates)))
    return Inventory(*(list(dict.fromkeys(names)) for names in found))


def folder_inventory(folder: str) -> Inventory:
    """Of as much as can be read."""
    return inventory(entry.tool for entry in load_files([folder]).entries if not entry.is_group)


def _host(url: str) -> str:
    try:
        return urlsplit(url).netloc.rpartition("@")[2]
    except ValueError:
        return url


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
