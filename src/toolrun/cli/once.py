"""`toolrun once`: one prompt, run to its final answer."""

import json
import sys
from typing import Annotated

import typer

from toolrun.cli.options import CONTROL, ENDPOINT, OUTPUT, PROMPT, SESSIONS, TOOLS, Options, takes
from toolrun.cli.output import print_event, print_json, print_text, report_failure
from toolrun.cli.prompt import read_prompt
from toolrun.cli.signals import time_limit
from toolrun.cli.workspace import CliSession
from toolrun.core.errors import ExitCode, UsageError
from toolrun.core.events import Finished
from toolrun.ui import jsonl
from toolrun.ui.choose import open_view
from toolrun.ui.view import View

app = typer.Typer(add_completion=False)


@app.command()
@takes(ENDPOINT, PROMPT, TOOLS, CONTROL, SESSIONS, OUTPUT)
def once(
    options: Options,
    prompt: Annotated[
        str | None, typer.Argument(metavar="[PROMPT]", help="Piped stdin is added to it.")
    ] = None,
) -> None:
    """Run one prompt to its final answer, and print only that on stdout.

    With -c or --resume and no prompt, a run that stopped early goes on from where it was.
    """
    on_screen = sys.stdout.isatty()
    with time_limit(options.timeout), CliSession(options, "once") as workspace:
        message = read_prompt(prompt, options)
        if not (message or workspace.agent.history.unfinished):
            raise UsageError("the prompt is empty", 'give it as an argument, toolrun once "...", or on stdin')
        quiet = options.quiet or (options.events and on_screen)
        show_answer = on_screen and not (options.json or options.output_schema)
        with open_view(quiet=quiet, show_answer=show_answer) as view:
            finished = workspace.run(message, view, print_event if options.events else None)
        print_outcome(finished, options, view)
    raise typer.Exit(finished.exit_code)


def print_outcome(finished: Finished, options: Options, view: View) -> None:
    if finished.error:
        report_failure(finished.error, _hint(finished))
    if options.json:
        print_json(jsonl.document(finished))
    else:
        print_answer(finished, options, view)


def print_answer(finished: Finished, options: Options, view: View) -> None:
    if finished.exit_code <= ExitCode.FAULTS and not (options.json or options.events or view.showed_answer):
        print_text(
            json.dumps(finished.answer, ensure_ascii=False) if options.output_schema else finished.answer
        )


def _hint(finished: Finished) -> str | None:
    if finished.exit_code == ExitCode.APPROVAL and finished.session:
        return (
            f"{finished.hint}; to go on from here, put -n --resume {finished.session} in place of the prompt"
        )
    return finished.hint
