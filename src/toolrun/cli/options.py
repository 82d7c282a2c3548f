"""The options that several commands share."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, Literal

import typer

from toolrun.cli.completion import agent_names, profile_names, session_ids, tool_names
from toolrun.core.errors import UsageError
from toolrun.runtime.options import Options
from toolrun.schema.assignments import split_assignments

MODEL = ("base_url", "model", "api")
REQUESTS = ("tool_calls", "no_stream", "idle_timeout", "local", "temperature", "max_tokens")
ENDPOINT = ("config", "profile", *MODEL, *REQUESTS)
PROMPT = ("agent", "arg", "system", "system_file", "attach", "output_schema")
TOOLS = ("tools", "no_tools", "tool_choice", "only", "no_parallel", "bind")
LIMITS = ("max_turns", "timeout", "max_cost", "token_budget", "context_window", "no_compact")
SANDBOX = ("sandbox", "no_sandbox")
CONTROL = ("approve", "yes", "fail_on_tool_error", *SANDBOX)
RECORDING = ("record", "replay", "replay_results")
SESSIONS = ("continue_", "resume", "approve_call", "no_save", *RECORDING, "strict_replay")
OUTPUT = ("json", "events", "quiet", "verbose")
# For commands that read tool files and ask no model.
TOOL_FILES = ("config", "profile", "tools", "only", "bind", *SANDBOX)


def _option(panel: str) -> Callable[..., Any]:
    def declare(*flags: str, help: str, **settings: Any) -> Any:
        return typer.Option(*flags, help=help, rich_help_panel=panel, show_default=False, **settings)

    return declare


def _amount_of(unit: str) -> Callable[[float | None], float | None]:
    def check(value: float | None) -> float | None:
        if value is not None and not (math.isfinite(value) and 0 < value <= 1e8):
            raise typer.BadParameter(f"give a number of {unit} above 0")
        return value

    return check


check_seconds, check_dollars, _limits = _amount_of("seconds"), _amount_of("dollars"), _option("Limits")


_endpoint, _prompt, _tools = _option("Endpoint"), _option("Prompt"), _option("Tools")
_control, _sessions, _output = _option("Control"), _option("Sessions"), _option("Output")


@dataclass(frozen=True, eq=False, repr=False, init=False)
class CliOptions(Options):
    """The options of a run, with those that say how a command reads and prints."""

    no_stdin: bool = False
    json: bool = False
    events: bool = False
    quiet: bool = False


_FLAGS: dict[str, Any] = {
    "config": Annotated[
        str | None, _endpoint("--config", metavar="FILE", help="The configuration file to read.")
    ],
    "profile": Annotated[
        str | None,
        _endpoint(
            "-p", "--profile", metavar="NAME", autocompletion=profile_names, help="A profile from that file."
        ),
    ],
    "base_url": Annotated[
        str | None, _endpoint("--base-url", metavar="URL", help="Such as http://localhost:8080/v1.")
    ],
    "model": Annotated[str | None, _endpoint("-m", "--model", metavar="NAME", help="The model to ask.")],
    "api": Annotated[
        Literal["chat", "responses", "messages"] | None,
        _endpoint("--api", metavar="API", help="The wire format: chat, responses or messages."),
    ],
    "tool_calls": Annotated[
        Literal["native", "text"] | None,
        _endpoint(
            "--tool-calls", metavar="HOW", help="native, or text for an endpoint with no tool support."
        ),
    ],
    "no_stream": Annotated[bool, _endpoint("--no-stream", help="Ask for each reply in one piece.")],
    "idle_timeout": Annotated[
        float | None,
        _endpoint(
            "--idle-timeout",
            metavar="SECONDS",
            callback=check_seconds,
            help="How long the endpoint may stay silent (600).",
        ),
    ],
    "local": Annotated[
        str | None,
        _endpoint("--local", metavar="MODEL", help="Run a GGUF file, a Hugging Face model or `default`."),
    ],
    "temperature": Annotated[
        float | None, _endpoint("--temperature", metavar="T", min=0, max=100, help="Sent as given.")
    ],
    "max_tokens": Annotated[
        int | None, _endpoint("--max-tokens", metavar="N", min=1, help="The longest reply.")
    ],
    "agent": Annotated[
        str | None,
        _prompt("--agent", metavar="NAME", autocompletion=agent_names, help="Run this agent, or agent file."),
    ],
    "arg": Annotated[
        list[str] | None, _prompt("--arg", metavar="NAME=VALUE", help="An argument of the agent. Repeats.")
    ],
    "system_file": Annotated[
        str | None, _prompt("--system-file", metavar="FILE", help="Read the system prompt from a file.")
    ],
    "system": Annotated[str | None, _prompt("-s", "--system", metavar="TEXT", help="The system prompt.")],
    "attach": Annotated[
        list[str] | None,
        _prompt("-a", "--attach", metavar="FILE", help="Add text, an image or a PDF; - is stdin. Repeats."),
    ],
    "output_schema": Annotated[
        str | None,
        _prompt("--output-schema", metavar="FILE", help="A JSON Schema that the answer must match."),
    ],
    "no_stdin": Annotated[bool, _prompt("-n", "--no-stdin", help="Do not read stdin.")],
    "tools": Annotated[
        list[str] | None,
        _tools("-t", "--tools", metavar="PATH", help="A tool file or folder (./tools.d). Repeats."),
    ],
    "no_tools": Annotated[bool, _tools("--no-tools", help="Load no tools.")],
    "tool_choice": Annotated[
        str | None,
        _tools(
            "--tool-choice",
            metavar="CHOICE",
            autocompletion=tool_names,
            help="auto, required, none or a tool's name.",
        ),
    ],
    "only": Annotated[
        list[str] | None,
        _tools(
            "--only",
            metavar="NAME",
            autocompletion=tool_names,
            help="Allow only these tools. A glob; repeats.",
        ),
    ],
    "no_parallel": Annotated[bool, _tools("--no-parallel", help="One call at a time.")],
    "bind": Annotated[
        list[str] | None,
        _tools("--bind", metavar="NAME=VALUE", help="Fix a parameter and hide it from the model. Repeats."),
    ],
    "max_turns": Annotated[
        int | None, _limits("--max-turns", metavar="N", min=1, help="The most replies to a prompt (25).")
    ],
    "timeout": Annotated[
        float | None,
        _limits("--timeout", metavar="SECONDS", callback=check_seconds, help="A limit on the whole run."),
    ],
    "max_cost": Annotated[
        float | None,
        _limits(
            "--max-cost", metavar="DOLLARS", callback=check_dollars, help="Send nothing more after this cost."
        ),
    ],
    "token_budget": Annotated[
        int | None,
        _limits("--token-budget", metavar="N", min=1, help="Send nothing more after so many tokens."),
    ],
    "context_window": Annotated[
        int | None,
        _limits(
            "--context-window", metavar="N", min=1, help="The most tokens in a request (200000, or less)."
        ),
    ],
    "no_compact": Annotated[bool, _limits("--no-compact", help="Never clear or summarise the conversation.")],
    "approve": Annotated[
        list[str] | None,
        _control(
            "--approve",
            metavar="RULE",
            autocompletion=tool_names,
            help="Run these unasked: NAME, or 'NAME(param=glob)'. Repeats.",
        ),
    ],
    "yes": Annotated[bool, _control("-y", "--yes", help="Run every tool without asking.")],
    "fail_on_tool_error": Annotated[
        bool, _control("--fail-on-tool-error", help="Exit with 1 if some tool's last call failed.")
    ],
    "sandbox": Annotated[bool, _control("--sandbox", help="Also confine the handlers that have no allow.")],
    "no_sandbox": Annotated[bool, _control("--no-sandbox", help="Confine no handler, whatever its allow.")],
    "continue_": Annotated[
        bool, _sessions("-c", "--continue", help="Continue the latest session in this folder.")
    ],
    "resume": Annotated[
        str | None,
        _sessions("--resume", metavar="ID", autocompletion=session_ids, help="Continue that session."),
    ],
    "approve_call": Annotated[
        list[str] | None,
        _sessions("--approve-call", metavar="ID", help="On resuming, run this held call. Repeats."),
    ],
    "no_save": Annotated[bool, _sessions("--no-save", help="Do not save the conversation.")],
    "record": Annotated[
        str | None, _sessions("--record", metavar="FILE", help="Write the requests and replies to a file.")
    ],
    "replay": Annotated[
        str | None, _sessions("--replay", metavar="FILE", help="Answer from a recording, with no network.")
    ],
    "strict_replay": Annotated[
        bool, _sessions("--strict-replay", help="Fail if a tool or a result is not the recorded one.")
    ],
    "replay_results": Annotated[
        bool, _sessions("--replay-results", help="Take the tools' results from the recording too.")
    ],
    "json": Annotated[bool, _output("--json", help="Print one JSON document.")],
    "events": Annotated[bool, _output("--events", help="Print one JSON event a line, as it happens.")],
    "quiet": Annotated[bool, _output("-q", "--quiet", help="Show no progress.")],
    "verbose": Annotated[
        bool, _output("-v", "--verbose", help="Show requests and replies, with keys masked.")
    ],
}


def takes(
    *groups: str | Sequence[str], only_once: Sequence[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Show typer the named options, and hand them to the command as its one `options` parameter.

    Of an option that is repeated, the last value counts; for those in `only_once`, it is an error.
    """
    names = [name for group in groups for name in ([group] if isinstance(group, str) else group)]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
        shared = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=getattr(CliOptions, name, False),
                annotation=_repeatable(name) if name in only_once else _FLAGS[name],
            )
            for name in names
        ]

        @wraps(command)
        def run(**given: Any) -> None:
            values = {name: given.pop(name) for name in names}
            values |= {name: _only_value(name, values[name] or []) for name in only_once}
            # An unset variable in a script must not turn `--replay "$FILE"` into a live run.
            if empty := next(
                (name for name, value in values.items() if value == "" and name != "system"), None
            ):
                raise UsageError(f"--{empty.replace('_', '-')} was given an empty value")
            command(options=_options(**values), **given)

        run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared]}
        return run

    return decorate


def _options(no_save: bool = False, **values: Any) -> CliOptions:
    values |= {name: split_assignments(values.get(name) or ()) for name in ("bind", "arg")}
    options = CliOptions(save=False if no_save else None, **values)
    if options.json and options.events:
        raise UsageError("--json and --events cannot go together", "the last event has the fields of --json")
    return options


def _repeatable(name: str) -> Any:
    return Annotated[list[str] | None, _FLAGS[name].__metadata__[0]]


def _only_value(name: str, values: list[str]) -> str | None:
    if len(set(values)) > 1:
        raise UsageError(
            f"--{name} is given more than once ({', '.join(values)}), and this command takes one",
            f"run it once for each {name}, with an -o of its own",
        )
    return values[0] if values else None
