"""The table of handler kinds. Each module named here has a `KIND`."""

from importlib import import_module

from toolrun.handlers.base import HandlerKind

_MODULES = (
    "shell",
    "python",
    "mcp",
    "http",
    "agent",
    "code",
)

KINDS: dict[str, HandlerKind] = {
    kind.name: kind for kind in (import_module(f"toolrun.handlers.{name}").KIND for name in _MODULES)
}
