"""Tools' names: as users write them, as endpoints take them, and as globs match them."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

MAX_NAME = 64  # the longest that providers take
MODES = ("auto", "required", "none")


def flattened(name: str) -> str:
    """`crm.find` as `crm__find`, for where there are no namespaces."""
    return name.replace(".", "__")


def unflattened(name: str) -> str:
    return name.replace("__", ".", 1)


def flat_name(name: str) -> str:
    """The flattened name, shortened with a hash if it is too long."""
    flat = flattened(name)
    return flat if len(flat) <= MAX_NAME else f"{flat[: MAX_NAME - 10]}_{short_id(name)}"


def short_id(seed: str) -> str:
    """Nine letters or digits, the narrowest form that a server insists on."""
    return digest(seed, 9)


def digest(data: str | bytes, length: int) -> str:
    """The first hex digits of a SHA-256."""
    from hashlib import sha256  # which loads OpenSSL

    return sha256(data.encode(errors="replace") if isinstance(data, str) else data).hexdigest()[:length]


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a glob names this tool, or the namespace that it is in."""
    namespace = name.partition(".")[0]
    return any(fnmatchcase(name, pattern) or pattern == namespace for pattern in patterns)


def may_match_in(namespace: str, patterns: Iterable[str]) -> bool:
    """Whether a glob could name a member of this namespace, before its members are known."""
    starts = (re.split(r"[*?[]", pattern)[0] for pattern in patterns)
    return any(f"{namespace}.".startswith(start) or start.startswith(f"{namespace}.") for start in starts)
