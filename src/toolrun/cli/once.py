"""`toolrun once`: one prompt, run to its final answer."""

from typing import Annotated

import typer

from toolrun.cli.frontend import TerminalFrontend
from toolrun.cli.options import CONTROL, ENDPOINT, LIMITS, OUTPUT, PROMPT, SESSIONS, TOOLS, CliOptions, takes
from toolrun.cli.outcome import print_outcome
from toolrun.cli.prompt import read_prompt
from toolrun.cli.session import CliSession
from toolrun.cli.signals import time_limit
from toolrun.core.errors import Stopped, UsageError

app = typer.Typer(add_completion=False)


@app.command()
@takes(ENDPOINT, PROMPT, "no_stdin", TOOLS, LIMITS, CONTROL, SESSIONS, OUTPUT)
def once(
    options: CliOptions,
    prompt: Annotated[
        str | None, typer.Argument(metavar="[PROMPT]", help="Piped stdin is added to it.")
    ] = None,
) -> None:
    """Run one prompt to its final answer, and print only that on stdout.

    With -c or --resume and no prompt, a run that stopped early goes on from where it was.
    """
    with (
        time_limit(options.timeout) as deadline,
        CliSession(options, TerminalFrontend(options.quiet), "once", deadline) as session,
    ):
        message = session.opening(read_prompt(prompt, options))
        if not (message or session.runner.history.unfinished):
            raise UsageError("the prompt is empty", 'give it as an argument, toolrun once "...", or on stdin')
        with session.view(show_answer=not (options.json or session.runner.options.output_schema)) as view:
            finished = session.run(message, view)
        if isinstance(finished.failure, Stopped):
            session.runtime.hurry()
        print_outcome(finished, options, view)
    raise typer.Exit(finished.exit_code)
