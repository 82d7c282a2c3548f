"""`toolrun batch`: many prompts at once, resumably."""

import os
import re
from contextlib import closing, suppress
from dataclasses import replace
from typing import Annotated

import typer

from toolrun.cli.frontend import UnattendedFrontend
from toolrun.cli.options import CONTROL, ENDPOINT, LIMITS, PROMPT, TOOLS, CliOptions, check_seconds, takes
from toolrun.cli.output import print_json, report, say, warn
from toolrun.cli.prompt import read_inputs
from toolrun.cli.signals import time_limit
from toolrun.core.errors import ExitCode, Stopped, ToolrunError, UsageError
from toolrun.core.events import Finished
from toolrun.core.messages import Usage
from toolrun.core.words import count
from toolrun.runtime.runtime import Runtime
from toolrun.ui import jsonl
from toolrun.ui.progress import Meter
from toolrun.ui.summary import shorten, tokens
from toolrun.workflows.batch.input import BatchInput
from toolrun.workflows.batch.jobs import RowJob, RowJobs
from toolrun.workflows.batch.origin import Origins
from toolrun.workflows.batch.output import BatchOutput
from toolrun.workflows.batch.plan import OnChange, Plan, Shard
from toolrun.workflows.batch.rows import RowReader
from toolrun.workflows.batch.run import run_batch
from toolrun.workflows.batch.sheet import require_writable, write_sheet

app = typer.Typer(add_completion=False)

_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


@app.command()
@takes(
    ENDPOINT,
    PROMPT,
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
            metavar="FILE", help="CSV, TSV, JSON Lines, a JSON array or lines of text; - is stdin."
        ),
    ],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="FILE", help="Gets one JSON line for each id.")
    ],
    csv: Annotated[
        str | None,
        typer.Option("--csv", metavar="FILE", help="Also write the rows and their answers as a table."),
    ] = None,
    prompt: Annotated[
        str | None,
        typer.Option(
            "--prompt", metavar="TEXT", help="Build each prompt from the row: 'Summarise {{title}}'."
        ),
    ] = None,
    id_field: Annotated[
        str | None, typer.Option("--id", metavar="FIELD", help="The field that names a row. Default: id.")
    ] = None,
    row_timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", callback=check_seconds, help="A limit on each row.")
    ] = None,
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
    _require_apart(file, output, csv, options)
    _require_fitting_names(output, csv)
    with (
        time_limit(options.timeout) as deadline,
        Runtime(options, UnattendedFrontend(options.quiet), deadline) as runtime,
    ):
        source = BatchInput(file, runtime)
        results = runtime.enter_context(closing(BatchOutput(output, rereadable=bool(csv))))
        files = read_inputs(attached, replace(options, no_stdin="-" not in attached), has_prompt=True)
        runner = runtime.open_runner()
        plan = Plan(
            source, RowReader(prompt, id_field, runtime.agent), RowJobs(runtime, runner), Origins(files), part
        )
        plan.make(results, changed)
        results.start(plan.to_run)

        def done(job: RowJob, finished: Finished) -> None:
            results.write(job.row, plan.origins.of(job), jsonl.document(finished))
            meter.advance(finished.exit_code == ExitCode.OK, finished.usage)
            if finished.error and not options.quiet:
                meter.log(f"row {shorten(str(job.row.id), 60)} failed: {shorten(finished.error, 300)}")

        with Meter(len(plan.to_run), options.quiet) as meter:
            try:
                stop: Stopped | ToolrunError | None = run_batch(
                    plan, results, runtime.run, files, meter, done, jobs, row_timeout
                )
            except Stopped as error:
                stop = error
                runtime.hurry()
        if csv:
            with results.reopened() as written:
                _warn_of_displaced(write_sheet(csv, plan, written), csv)
        if replaced := results.settle_replaced():
            say(f"until each has a new one, the answers that were replaced stay in {replaced}")
    raise typer.Exit(_conclude(plan, meter, runtime.run.usage, stop, options))


def _warn_of_displaced(rows: int, table: str) -> None:
    if rows:
        warn(
            f"{table} has no answer for {count(rows, 'row')}: the kept result of the same number was made "
            "from other cells; --changed redo runs them, and an id column lets rows move"
        )


def _conclude(
    plan: Plan, meter: Meter, usage: Usage, stop: Stopped | ToolrunError | None, options: CliOptions
) -> int:
    """Say how the batch went, and return its exit code. `usage` has that of the stopped rows too."""
    exit_code = stop.exit_code if stop else ExitCode.FAULTS if meter.failed else ExitCode.OK
    counts = {"succeeded": meter.done - meter.failed, "failed": meter.failed, "skipped": plan.skipped}
    left = len(plan.to_run) - meter.done
    if stop:
        report(stop)
    if options.json:
        print_json(
            {
                **counts,
                "left": left,
                "usage": usage._asdict(),
                "exit_code": exit_code,
                "error": stop and stop.message,
            }
        )
    if exit_code or not options.quiet:
        totals = ", ".join(f"{number:,} {name}" for name, number in counts.items())
        totals += f", {left:,} left" if left else ""
        say(
            "; ".join(filter(None, [totals, tokens(usage), "run it again for the rest" if exit_code else ""]))
        )
    return exit_code


def _require_apart(file: str, output: str, csv: str | None, options: CliOptions) -> None:
    """Raise UsageError if writing one file would destroy another."""
    read = [file, *(options.attach or []), options.system_file, options.output_schema]
    inputs = [0 if path == "-" else path for path in read if isinstance(path, str)]
    for flag, path in (("-o", output), ("--csv", csv)):
        if path and os.path.isfile(path) and any(_is_same(path, other) for other in inputs):
            raise UsageError(f"{flag} {path} would overwrite an input", "name another file")
    if csv is not None:
        require_writable(csv)
        if os.path.realpath(csv) == os.path.realpath(output) or _is_same(csv, 1 if output == "-" else output):
            raise UsageError(
                f"--csv and -o both name {csv}", "-o gets the JSON Lines that a rerun goes on from"
            )


def _require_fitting_names(output: str, csv: str | None) -> None:
    """Raise UsageError for a name that promises what the file would not hold. Earlier results keep theirs."""
    if output.lower().endswith((".csv", ".tsv", *_WORKBOOKS)) and not os.path.exists(output):
        raise UsageError(
            f"-o gets JSON Lines, so {output} would not be a table",
            "for a table, pass both: -o results.jsonl --csv results.csv",
        )
    if csv and csv.lower().endswith(_WORKBOOKS):
        raise UsageError(
            f"--csv cannot write a workbook such as {csv}", "name a .csv file, which a spreadsheet opens"
        )


def _is_same(path: str, other: str | int) -> bool:
    with suppress(OSError):
        return os.path.samefile(path, other)
    return False


def _shard(text: str) -> Shard:
    numbers = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not (numbers and 1 <= int(numbers[1]) <= int(numbers[2])):
        raise UsageError(
            f'--shard takes K/N, with K from 1 to N, but was "{text}"', "for an index from 0, add 1 to it"
        )
    return Shard(int(numbers[1]), int(numbers[2]))
