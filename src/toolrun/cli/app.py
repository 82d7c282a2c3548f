"""The `toolrun` command: finds the subcommand, runs it, and turns any failure into a message."""

import os
import re
import signal
import sys
from importlib import import_module
from itertools import pairwise, takewhile
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from toolrun.cli import signals
from toolrun.cli.output import has_concluded, prepare_streams, print_json, report
from toolrun.cli.spelling import as_flag
from toolrun.core.errors import ExitCode, Stopped, ToolrunError, UsageError
from toolrun.core.spelling import spell_options_with
from toolrun.core.version import VERSION
from toolrun.process.open_files import raise_open_file_limit

# Summaries stand here so that `toolrun --help` imports no command.
COMMANDS = {
    "once": ("once", "Run one prompt to its final answer."),
    "chat": ("chat", "Hold a conversation."),
    "batch": ("batch", "Run many prompts at once, resumably."),
    "demo": ("demo", "Watch a recorded model run real tools."),
    "init": ("init", "Start a tools.d folder, or a configuration file."),
    "import": ("import_", "Write tool files from OpenAPI, Python or JSON."),
    "trust": ("trust", "Let runs use a tools.d folder without naming it."),
    "validate": ("validate", "Check tool files offline."),
    "test": ("test", "Run the tests in tool files."),
    "list": ("list_", "List the tools and their token cost."),
    "show": ("show", "Print the JSON that a tool is sent as."),
    "call": ("call", "Run one tool, with no model."),
    "schema": ("schema", "Print the JSON Schema of a tool file."),
    "sessions": ("sessions", "List, show and prune saved conversations."),
    "mcp": ("mcp", "Offer the tools to an MCP client."),
    "doctor": ("doctor", "Check the configuration, the endpoint and the model."),
}
_HELP_FLAGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


class _Command(TyperCommand):
    """Plain help in sections, which appears in half the time that rich's panels take."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                default = "Arguments" if parameter.param_type_name == "argument" else "Options"
                title = getattr(parameter, "rich_help_panel", None) or default
                sections.setdefault(title, []).append((row[0], _without_range(row[1])))
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def _without_range(text: str) -> str:
    """typer adds the likes of `[x>=1]`. The error for a value out of range says as much."""
    return re.sub(r"  \[[\d<=]*x[<>]=\d+\]|; [\d<=]*x[<>]=\d+(?=\])", "", text)


class _LazyGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = {name: TyperCommand(name, help=summary) for name, (_, summary) in COMMANDS.items()}

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            command_app = import_module(f"toolrun.cli.{COMMANDS[args[0]][0]}").app
            command_app.rich_markup_mode = None
            for command in command_app.registered_commands:
                command.cls = _Command
            self.commands[args[0]] = typer.main.get_command(command_app)
        return super().resolve_command(ctx, args)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"toolrun {VERSION}")
        raise typer.Exit


app = typer.Typer(cls=_LazyGroup, rich_markup_mode=None, context_settings=_HELP_FLAGS, no_args_is_help=True)


@app.callback()
def toolrun(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Run tools written in YAML with any OpenAI- or Anthropic-compatible model.

    New here? Try `toolrun demo`, then `toolrun init`.
    """


def main() -> NoReturn:
    prepare_streams()
    spell_options_with(as_flag)
    signals.raise_on_signals()
    raise_open_file_limit()
    try:
        exit_code = _run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        exit_code = signals.pending.exit_code if signals.pending else 128 + signal.SIGPIPE
    except OSError as error:
        report(ToolrunError(f"{error.filename or 'cannot write the output'}: {error.strerror or error}"))
        exit_code = ExitCode.FAULTS
    sys.stderr.flush()
    # Every command has closed what it opened. Tearing down the interpreter would only add 20 ms.
    os._exit(exit_code)


def _run(arguments: list[str]) -> int:
    command = typer.main.get_command(app)
    try:
        command._main_shell_completion({}, "toolrun")
        with command.make_context("toolrun", list(arguments)) as context:
            command.invoke(context)
    except typer.Exit as done:
        return done.exit_code
    except (ToolrunError, Stopped) as error:
        return _fail(error, arguments)
    except typer.Abort:
        return _fail(Stopped("interrupted", 128 + signal.SIGINT), arguments)
    except typer.TyperException as error:
        message, path = (
            error.format_message(),
            getattr(getattr(error, "ctx", None), "command_path", "toolrun"),
        )
        if message.startswith("Usage:"):
            print(message, file=sys.stderr)
            return ExitCode.USAGE
        return _fail(UsageError(message, _usage_hint(message, path, arguments)), arguments)
    return ExitCode.OK


def _usage_hint(message: str, command: str, arguments: list[str]) -> str:
    if message.startswith("No such command") and " " in arguments[0]:
        return 'to run a prompt: toolrun once "PROMPT"'
    if "extra argument" in message and command.endswith(("once", "chat")):
        return "put the whole prompt in quotes"
    if message.startswith("No such option"):
        return f"see `{command} --help`; put -- before an argument that starts with -"
    return f"see `{command} --help`"


def _fail(error: ToolrunError | Stopped, arguments: list[str]) -> int:
    """Report a failure, also in the form that a script asked for."""
    from toolrun.cli.outcome import print_event
    from toolrun.core.events import Finished
    from toolrun.ui import jsonl

    report(error)
    if has_concluded():
        return error.exit_code
    flags = list(takewhile("--".__ne__, arguments))
    finished = Finished(0, None, error.exit_code, error.message, error.hint)
    if "--events" in flags:
        print_event(finished)
    elif {"--json", "--format=json"} & {*flags, *map("=".join, pairwise(flags))}:
        print_json(jsonl.document(finished))
    return error.exit_code
