"""What a kind of handler has to provide, and what it is given."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from toolrun.core.errors import UsageError
from toolrun.core.messages import JsonObject
from toolrun.core.secrets import Secrets
from toolrun.core.tool import KindSettings, Tool
from toolrun.yamlfile.keys import Keys

if TYPE_CHECKING:  # reading a tool file needs none of these
    from toolrun.handlers.confiner import Confiner
    from toolrun.handlers.job import Job
    from toolrun.process.supervisor import Supervisor


class Host(NamedTuple):
    """What all the handlers of one toolbox share."""

    secrets: Secrets
    supervisor: "Supervisor"
    warn: Callable[[str], None]
    unavailable: Callable[[UsageError], None]  # told of a server that does not start; it may raise that
    confiner: "Confiner"


class Handler:
    """The runner of all calls of one kind. `run` is called from many threads at once."""

    def __init__(self, host: Host) -> None:
        self.host = host

    def run(self, job: "Job") -> None:
        """Write the result to `job.result`, or raise HandlerFailed."""
        raise NotImplementedError

    def members(self, namespaces: Sequence[Tool]) -> dict[str, list[Tool]]:
        """The tools of each namespace by its name, for a kind that `lists_members`."""
        raise NotImplementedError

    def changed_members(self) -> Mapping[str, list[Tool]]:
        """The present tools of each namespace that no longer has those which `members` gave."""
        return {}

    def warm(self, tools: Sequence[Tool]) -> None:
        """Get ready for a call to one of these, without running any of their code."""

    def shed(self) -> None:
        """Let go of what is only kept to save time, because toolrun is short of resources."""

    def close(self) -> None:
        """Tell whatever was kept between calls to end. The supervisor waits for it."""


class BadSetting(Exception):
    """A fault in a `handler:` block, at one of its keys or at an entry under that."""

    def __init__(self, key: str, message: str, *entry: str) -> None:
        super().__init__(message)
        self.steps = (key, *entry)


class HandlerKind(NamedTuple):
    """One kind of handler, as the loader and the runner know it."""

    name: str  # the key that chooses it
    keys: Keys  # its own, with that one
    settings: Callable[[JsonObject], KindSettings]  # from the values of those keys; raises BadSetting
    handler: Callable[[Host], Handler]  # called once, when a tool first needs it
    exclusive: Mapping[str, str] = {}  # keys that no other kind may have, each with the reason
    runs_code: bool = False  # its source is a program, and a `preview` can be written in the same form
    tool_defaults: JsonObject | None = None  # set for a kind that `type:` chooses, with no `handler:` block
    lists_members: str = ""  # if it stands for a namespace, what to tell someone who gives it to one tool
