"""What tool files would run, reach and read, for a person who is deciding whether to trust them."""

import os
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
            templates += [*handler.env.values(), *handler.settings.templates().values()]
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
    """A variable's default counts only while it would be used. Its value is not shown: it may be a secret."""
    url = re.sub(
        r"\$\{(\w+):-([^}]*)\}",
        lambda found: f"${{{found[1]}}}" if os.environ.get(found[1]) else found[2],
        url,
    )
    try:
        return urlsplit(url).netloc.rpartition("@")[2] or url
    except ValueError:
        return url


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
