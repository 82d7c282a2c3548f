"""Confining handlers to their `allow`. Only this file is imported by a run that confines nothing."""

from toolrun.core.errors import ExitCode, HandlerFailed, ToolrunError
from toolrun.core.spelling import option
from toolrun.core.tool import Allow, Tool


class CannotConfine(HandlerFailed):
    """An `allow` that cannot be enforced, so that the handler does not run."""

    def __init__(self, why: str) -> None:
        super().__init__(f"it cannot be confined: {why}", verb="was not run")
        self.why = why


class UnconfinableServer(ToolrunError):
    exit_code = ExitCode.APPROVAL

    def __init__(self, server: Tool, why: str) -> None:
        super().__init__(
            f'{server.location}: the MCP server "{server.name}" cannot be confined: {why}',
            f"to run it with all your rights, pass {option('no_sandbox')}",
        )


def sandboxed(tool: Tool) -> Tool:
    """The tool under --sandbox: a handler that has a process and no `allow` gets the default one."""
    spec = tool.handler
    if not spec or spec.allow is not None or not spec.settings.has_process:
        return tool
    return with_allow(tool, Allow() if spec.read_only else Allow(write=(".",)))


def with_allow(tool: Tool, allow: Allow | None) -> Tool:
    return tool._replace(handler=tool.handler._replace(allow=allow)) if tool.handler else tool


def allow_of(tool: Tool) -> Allow | None:
    """What the tool's process is confined to, if it has one and that is confined."""
    return tool.handler.allow if tool.handler and tool.handler.settings.has_process else None


def explained(allow: Allow) -> str:
    """What a model and its user are told when a confined call fails."""
    writes = ", ".join([*allow.write, "$TMPDIR", "$XDG_CACHE_HOME"])
    writes += " (but not to tool folders, or git's hooks and config)" if allow.write else ""
    reads = ", ".join(["its working folder", "its tool's folder", "programs", *allow.read])
    return (
        f"[It ran in a sandbox. It may write only to: {writes}. In the home folder it may read only: "
        f"{reads}. It {'may use the' if allow.network else 'has no'} network.]"
    )
