"""`toolrun batch`: many prompts at once, resumably."""

import re
from contextlib import closing
from dataclasses import replace
from typing import Annotated

import typer

from toolrun.cli.frontend import UnattendedFrontend
from toolrun.cli.options import CONTROL, ENDPOINT, LIMITS, TOOLS, CliOptions, takes
from toolrun.cli.output import print_json, report, say
from toolrun.cli.prompt import read_inputs
from toolrun.cli.signals import time_limit
from toolrun.core.errors import ExitCode, Stopped, UsageError
from toolrun.core.events import Finished
from toolrun.runtime.runtime import Runtime
from toolrun.ui import jsonl
from toolrun.ui.jsonl import usage_fields
from toolrun.ui.progress import Meter
from toolrun.ui.summary import shorten, tokens
from toolrun.workflows.batch.input import BatchInput, Row
from toolrun.workflows.batch.origin import Origins
from toolrun.workflows.batch.output import BatchOutput
from toolrun.workflows.batch.run import Batch, OnChange, Shard

app = typer.Typer(add_completion=False)


@app.command()
@takes(
    ENDPOINT,
    "system",
    "system_file",
    "attach",
    "output_schema",
    TOOLS,
    LIMITS,
    CONTROL,
    "json",
    "quiet",
    "verbose",
    only_once=("profile", "model"),
)
def batch(
    options: CliOptions,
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
    with (
        time_limit(options.timeout) as deadline,
        Runtime(options, UnattendedFrontend(options.quiet), deadline) as runtime,
    ):
        source, results = BatchInput(file, runtime), runtime.enter_context(closing(BatchOutput(output)))
        files = read_inputs(attached, replace(options, no_stdin="-" not in attached), has_prompt=True)
        runner = runtime.open_runner()
        origins = Origins(runner, files)
        plan = Batch(runner, source, results, origins, part, changed)

        def done(row: Row, finished: Finished) -> None:
            results.write(row, origins.of(row), jsonl.document(finished))
            meter.advance(finished.exit_code == ExitCode.OK, finished.usage)
            if finished.error and not options.quiet:
                meter.log(f"{shorten(str(row.id), 60)} failed: {shorten(finished.error, 300)}")

        stop = None
        with Meter(len(plan.to_run), options.quiet) as meter:
            try:
                plan.run(runtime.run, files, meter, done, jobs)
            except Stopped as error:
                stop = error
                runtime.hurry()
    exit_code = stop.exit_code if stop else ExitCode.FAULTS if meter.failed else ExitCode.OK
    counts = {"succeeded": meter.done - meter.failed, "failed": meter.failed, "skipped": plan.skipped}
    if stop:
        report(stop)
    if options.json:
        print_json(
            {
                **counts,
                "usage": usage_fields(meter.usage),
                "exit_code": exit_code,
                "error": stop and stop.message,
            }
        )
    if exit_code or not options.quiet:
        totals = ", ".join(f"{number:,} {name}" for name, number in counts.items())
        say(
            "; ".join(
                filter(None, [totals, tokens(meter.usage), "run it again for the rest" if exit_code else ""])
            )
        )
    raise typer.Exit(exit_code)


def _shard(text: str) -> Shard:
    numbers = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not (numbers and 1 <= int(numbers[1]) <= int(numbers[2])):
        raise UsageError(
            f'--shard takes K/N, with K from 1 to N, but was "{text}"', "for an index from 0, add 1 to it"
        )
    return Shard(int(numbers[1]), int(numbers[2]))
