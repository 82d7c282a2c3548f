"""The tool that a model means by a name that is not quite right."""

import re
from collections.abc import Collection

from toolrun.core.names import flat_name

_LONGEST = 300
_GENERIC_PREFIXES = {"functions", "function", "tools", "tool", "default_api"}


def fitting_names(written: str, names: Collection[str]) -> list[str]:
    """Those that it may mean, if it has a prefix, a template's token, other case or no namespace."""
    if len(written) > _LONGEST:
        return []
    untagged = re.sub(r"^(?:\s|<[^<>]*>|\[[A-Z_]+\]|to=)+", "", written)
    untagged = re.sub(r"(?s)(?::\d+)?\s*(?:(?:<|\[[A-Z_]+\]).*)?$", "", untagged, count=1)
    parts = _parts(untagged)
    while len(parts) > 1 and parts[0].casefold() in _GENERIC_PREFIXES:
        del parts[0]
    if exact := [name for name in names if parts in (_parts(name), _parts(flat_name(name)))]:
        return exact
    parts = [part.casefold() for part in parts]
    namespaces = {name.partition(".")[0].casefold() for name in names if "." in name}
    return [name for name in names if _fits(parts, name.casefold(), namespaces)]


def _fits(parts: list[str], name: str, namespaces: set[str]) -> bool:
    own = _parts(name)
    if parts[-len(own) :] == own:
        return namespaces.isdisjoint(parts[: -len(own)])  # a real namespace is no mere prefix
    return "." in name and parts == _parts(name.partition(".")[2])


def _parts(name: str) -> list[str]:
    return re.split(r"__|[./:]+", name)
