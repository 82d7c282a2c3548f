"""What a tool file describes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple

from toolrun.core.messages import JsonObject, Result
from toolrun.core.secrets import Secrets

NO_PARAMETERS: JsonObject = {"type": "object", "properties": {}}
FREE_TEXT_PARAMETERS: JsonObject = {
    "type": "object",
    "properties": {"input": {"type": "string"}},
    "required": ["input"],
}
_EMPTY: Mapping[str, str] = MappingProxyType({})


class KindSettings:
    """The base of each handler kind's own settings. Its attributes are what toolrun asks of any kind."""

    commands: Sequence[str] = ()  # that it starts, other than a shell or the usual Python
    urls: Sequence[str] = ()  # that it connects to
    headers = _EMPTY  # that it sends there
    has_process = True  # on this machine, with an environment
    calls: Sequence[str] | None = None  # globs of the tools that it may call, if it is a kind that does
    language = ""  # of the program that a model writes as the argument `code`

    def code_files(self, spec: "HandlerSpec") -> Iterable[str]:
        """The files of code that the handler names. They need not exist."""
        return ()

    def for_preview(self) -> "KindSettings":
        return self

    def describe(self, description: str, callees: Sequence["Tool"]) -> str:
        """The tool's description, once it is known which tools it may call."""
        return description

    def defaults(self, written: JsonObject) -> JsonObject:
        """Its own defaults for keys that every handler has, given those of them that the file sets."""
        return {}

    def templates(self) -> dict[tuple[str, ...], str]:
        """The texts in which `${NAME}` is filled in, by their steps from `handler:`."""
        return {("headers", name): text for name, text in self.headers.items()}

    def labelled_values(self) -> Mapping[str, str]:
        """What it sends with every request, each under a name that tells whether it is a credential."""
        return self.headers

    def require_variables(self, tool: "Tool", secrets: Secrets) -> None:
        """Raise UsageError if a variable that a call would need has no usable value."""


class Allow(NamedTuple):
    """What a confined handler may do, beyond what every one may. Paths are as they were written."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    network: bool = False


class HandlerSpec(NamedTuple):
    """A `handler:` block. `${NAME}` in `env` is expanded only when it is used."""

    kind: str  # the key that says what runs, such as `shell`
    source: str  # that key's text
    folder: str  # the tool file's, absolute
    settings: KindSettings = KindSettings()
    timeout: float = 120
    max_output: int = 50_000
    env: Mapping[str, str] = _EMPTY
    pass_env: tuple[str, ...] = ()
    cwd: str | None = None  # absolute
    read_only: bool = False
    parallel: bool = False
    confirm: bool | None = None  # None is no, unless the kind has a default of its own
    allow: Allow | None = None  # None is unconfined
    preview: str = ""  # in the form of `source`

    def for_preview(self) -> "HandlerSpec":
        """The handler that shows what this one would do: it has the same rights, but for writing."""
        allow = self.allow and self.allow._replace(read=self.allow.read + self.allow.write, write=())
        settings = self.settings.for_preview()
        return self._replace(source=self.preview, preview="", settings=settings, allow=allow, confirm=False)


class Grammar(NamedTuple):
    syntax: Literal["lark", "regex"]
    definition: str


class Namespace(NamedTuple):
    name: str
    description: str
    instructions: str = ""  # an MCP server's own

    def instructed(self) -> "Namespace":
        """With the instructions as part of the description."""
        return Namespace(self.name, "\n\n".join(filter(None, [self.description, self.instructions])))


class ToolTest(NamedTuple):
    """One entry of `tests:`. It has either `args` or `prompt`; an agent's may have both."""

    line: int
    expect: JsonObject
    args: JsonObject | None = None
    prompt: str | None = None
    cwd: str | None = None  # absolute
    env: Mapping[str, str] = _EMPTY
    given: Mapping[str, str] = _EMPTY  # by a tool's name or a glob, the result that stands in for running it


class Tool(NamedTuple):
    """One callable tool. A namespace is loaded as its members, each of which points back at it."""

    name: str  # as the user writes it: `crm.find`
    # A "server" stands for a namespace whose handler has yet to list its members.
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
    function: Callable[[JsonObject], Result] | None = None  # runs a tool of toolrun's own, such as search
    examples: tuple[JsonObject, ...] = ()  # of its arguments

    @property
    def short_name(self) -> str:
        """The name inside its namespace."""
        return self.name.removeprefix(f"{self.namespace.name}.") if self.namespace else self.name

    @property
    def location(self) -> str:
        return f"{self.path}:{self.line}"
