"""`toolrun batch`: many prompts at once, resumably."""

import os
import re
from contextlib import ExitStack, closing
from typing import Annotated

import typer

from toolrun.agent.agent import Agent
from toolrun.agent.history import History
from toolrun.cli.options import CONTROL, ENDPOINT, TOOLS, Options, takes
from toolrun.cli.output import print_json, report, say, warn
from toolrun.cli.prompt import compose, read_inputs
from toolrun.cli.setup import approvals_for, ask_for_trust, layers_for, load_toolbox, read_tools
from toolrun.cli.signals import time_limit
from toolrun.core.errors import ExitCode, Stopped, UsageError
from toolrun.core.events import Event, Finished, Notice, Retry
from toolrun.core.messages import Attachment, Message
from toolrun.core.secrets import Secrets
from toolrun.handlers.runner import Handlers
from toolrun.runtime.connector import Connector, rules_for
from toolrun.ui import jsonl
from toolrun.ui.progress import Meter
from toolrun.ui.summary import retrying, shorten, tokens
from toolrun.workflows.batch.input import BatchInput, Row
from toolrun.workflows.batch.origin import Origins
from toolrun.workflows.batch.output import BatchOutput
from toolrun.workflows.batch.run import Batch, OnChange, Shard

app = typer.Typer(add_completion=False)


@app.command()
@takes(
    ENDPOINT,
    "system",
    "attach",
    "output_schema",
    TOOLS,
    CONTROL,
    "json",
    "quiet",
    "verbose",
    only_once=("profile", "model"),
)
def batch(
    options: Options,
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="Lines of text, or of JSON with id, prompt and bind; - is stdin."
        ),
    ],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="FILE", help="Gets one JSON line for each id.")
    ],
    jobs: Annotated[
        int, typer.Option("-j", "--jobs", metavar="N", min=1, max=1024, help="Prompts at once.")
    ] = 8,
    shard: Annotated[
        str,
        typer.Option("--shard", metavar="K/N", help="Run every Nth row, from the Kth on. K counts from 1."),
    ] = "1/1",
    changed: Annotated[
        OnChange | None,
        typer.Option(
            metavar="redo|keep", help="What to do with a result whose prompt or settings have changed."
        ),
    ] = None,
) -> None:
    """Run many prompts at once, and write each result as it finishes.

    Run it again to go on: the ids that succeeded are skipped.
    """
    part, attached = _shard(shard), options.attach or []
    if file == "-" and "-" in attached:
        raise UsageError("stdin cannot hold both the prompts and an attachment")
    with time_limit(options.timeout), ExitStack() as stack:
        source, results = BatchInput(file, stack), stack.enter_context(closing(BatchOutput(output)))
        files = read_inputs(attached, options._replace(no_stdin="-" not in attached), has_prompt=True)
        agent = _agent(options, stack)
        origins = Origins(agent, files)
        plan = Batch(agent, source, results, origins, part, changed)
        with Meter(len(plan.to_run), options.quiet) as meter:
            stop = _run(plan, files, origins, results, meter, jobs, options.quiet)
    exit_code = stop.exit_code if stop else ExitCode.FAULTS if meter.failed else ExitCode.OK
    counts = {"succeeded": meter.done - meter.failed, "failed": meter.failed, "skipped": plan.skipped}
    if stop:
        report(stop)
    if options.json:
        print_json(
            {**counts, "usage": meter.usage._asdict(), "exit_code": exit_code, "error": stop and stop.message}
        )
    if exit_code or not options.quiet:
        totals = ", ".join(f"{number:,} {name}" for name, number in counts.items())
        say(
            "; ".join(
                filter(None, [totals, tokens(meter.usage), "run it again for the rest" if exit_code else ""])
            )
        )
    raise typer.Exit(exit_code)


def _run(
    plan: Batch,
    files: list[str | Attachment],
    origins: Origins,
    results: BatchOutput,
    meter: Meter,
    jobs: int,
    quiet: bool,
) -> Stopped | None:
    def listen(event: Event) -> None:
        if isinstance(event, Notice):
            meter(event)
        elif isinstance(event, Retry) and not quiet:
            meter.log(retrying(event))

    def done(row: Row, finished: Finished) -> None:
        results.write(row, origins.of(row), jsonl.document(finished))
        meter.advance(finished.exit_code == ExitCode.OK, finished.usage)
        if finished.error and not quiet:
            meter.log(f"{shorten(str(row.id), 60)} failed: {shorten(finished.error, 300)}")

    try:
        plan.run(lambda prompt: compose([prompt, *files]) or Message("user", prompt), listen, done, jobs)
    except Stopped as stop:
        return stop
    return None


def _agent(options: Options, stack: ExitStack) -> Agent:
    layers, secrets = layers_for(options), Secrets(os.environ)
    rules = rules_for(options, layers)
    tools = read_tools(layers, options.quiet, ask_for_trust)
    model = Connector(options, stack, secrets, say).connect(layers)
    toolbox = load_toolbox(layers, tools, stack.enter_context(Handlers(secrets, warn)), secrets)
    agent = Agent(model, toolbox, History(), approvals_for(options, toolbox), rules)
    agent.check()
    return agent


def _shard(text: str) -> Shard:
    numbers = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not (numbers and 1 <= int(numbers[1]) <= int(numbers[2])):
        raise UsageError(
            f'--shard takes K/N, with K from 1 to N, but was "{text}"', "for an index from 0, add 1 to it"
        )
    return Shard(int(numbers[1]), int(numbers[2]))
