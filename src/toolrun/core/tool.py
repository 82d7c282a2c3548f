"""What a tool file describes."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

from toolrun.core.messages import JsonObject

NO_PARAMETERS: JsonObject = {"type": "object", "properties": {}}
FREE_TEXT_PARAMETERS: JsonObject = {
    "type": "object",
    "properties": {"input": {"type": "string"}},
    "required": ["input"],
}
_EMPTY: Mapping[str, str] = MappingProxyType({})


class HandlerSpec(NamedTuple):
    """A `handler:` block. `${NAME}` in `env` and `headers` is expanded only when it is used."""

    kind: Literal["shell", "python", "mcp"]
    source: str  # the script, the Python reference or source, or an MCP server's URL
    folder: str  # the tool file's, absolute
    command: tuple[str, ...] = ()  # an MCP server's, in place of a URL
    interpreter: str | None = None
    timeout: float = 120
    max_output: int = 50_000
    env: Mapping[str, str] = _EMPTY
    headers: Mapping[str, str] = _EMPTY
    pass_env: tuple[str, ...] = ()
    cwd: str | None = None  # absolute
    read_only: bool = False
    parallel: bool = False
    confirm: bool | None = None  # None is no, except for MCP tools, where the server's hint decides
    returns_files: bool = False


class Grammar(NamedTuple):
    syntax: Literal["lark", "regex"]
    definition: str


class Namespace(NamedTuple):
    name: str
    description: str


class ToolTest(NamedTuple):
    """One entry of `tests:`. It has either `args` or `prompt`."""

    line: int
    expect: JsonObject
    args: JsonObject | None = None
    prompt: str | None = None
    cwd: str | None = None  # absolute
    env: Mapping[str, str] = _EMPTY


class Tool(NamedTuple):
    """One callable tool. A namespace is loaded as its members, each of which points back at it."""

    name: str  # as the user writes it: `crm.find`
    # A "server" stands for an MCP namespace until its members are listed.
    kind: Literal["function", "custom", "builtin", "server"] = "function"
    description: str = ""
    parameters: JsonObject = NO_PARAMETERS  # a custom tool has FREE_TEXT_PARAMETERS
    handler: HandlerSpec | None = None
    namespace: Namespace | None = None
    strict: bool | None = None
    defer_loading: bool = False
    grammar: Grammar | None = None
    definition: JsonObject | None = None  # a built-in tool, as written
    tests: tuple[ToolTest, ...] = ()
    path: str = ""
    line: int = 1

    @property
    def short_name(self) -> str:
        """The name inside its namespace."""
        return self.name.removeprefix(f"{self.namespace.name}.") if self.namespace else self.name

    @property
    def location(self) -> str:
        return f"{self.path}:{self.line}"
