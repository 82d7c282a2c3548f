"""`toolrun test`: the `tests:` in tool files."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from toolrun.cli.frontend import UnattendedFrontend
from toolrun.cli.options import RECORDING, REQUESTS, SANDBOX, CliOptions, takes
from toolrun.cli.output import print_json, print_text, say
from toolrun.cli.signals import time_limit
from toolrun.core import files
from toolrun.core.errors import ExitCode, UsageError
from toolrun.core.messages import Usage
from toolrun.runtime.layering import layers_for
from toolrun.runtime.runtime import Runtime
from toolrun.toolfile.neighbours import called_neighbours, readable_tools
from toolrun.tools.toolbox import Toolbox
from toolrun.ui.progress import Meter
from toolrun.ui.test_report import TestReport
from toolrun.workflows.testing.tester import Case, ModelUnderTest, Tester

app = typer.Typer(add_completion=False)
_ASKING = "Prompt tests"


@app.command()
@takes(
    ("config", "base_url", "api", *REQUESTS, "system"),
    ("tools", "only", "bind", "timeout", *SANDBOX, *RECORDING, "json", "quiet", "verbose"),
)
def test(
    options: CliOptions,
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH...]", help="The tool files or folders to test (./tools.d)."),
    ] = None,
    keyword: Annotated[
        str | None,
        typer.Option("-k", metavar="TEXT", help="Only tests whose tool, arguments or prompt hold this."),
    ] = None,
    jobs: Annotated[
        int, typer.Option("-j", "--jobs", metavar="N", min=1, max=1024, help="Tests at once.")
    ] = 8,
    junit: Annotated[
        str | None, typer.Option("--junit", metavar="FILE", help="Also write JUnit XML.")
    ] = None,
    prompts: Annotated[
        bool, typer.Option("--prompts", help="Also run the tests that ask a model.", rich_help_panel=_ASKING)
    ] = False,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "-m", "--model", metavar="NAME", help="Repeat it to compare models.", rich_help_panel=_ASKING
        ),
    ] = None,
    profiles: Annotated[
        list[str] | None,
        typer.Option(
            "-p", "--profile", metavar="NAME", help="Repeat it to compare profiles.", rich_help_panel=_ASKING
        ),
    ] = None,
    repeat: Annotated[
        int,
        typer.Option(
            "--repeat", metavar="N", min=1, help="Ask each prompt N times.", rich_help_panel=_ASKING
        ),
    ] = 1,
    min_pass: Annotated[
        str,
        typer.Option(
            "--min-pass",
            metavar="RATE",
            help="The share of a test's runs that must pass.",
            rich_help_panel=_ASKING,
        ),
    ] = "100%",
    tool_count: Annotated[
        str | None,
        typer.Option(
            "--tool-count",
            metavar="N,N...",
            help="Compare offering this many tools.",
            rich_help_panel=_ASKING,
        ),
    ] = None,
) -> None:
    """Run the tests in tool files.

    A test with `args` runs the handler, with no model and without asking for approval.
    A test with `prompt` asks the model what it would call, and runs no handler.
    An agent's test runs the whole loop, with stand-ins for the tools that have effects.
    """
    rate = _rate(min_pass)
    if not prompts and (tool_count or repeat > 1 or options.record or options.replay):
        raise UsageError(
            "--repeat, --tool-count, --record and --replay are for prompt tests", "add --prompts"
        )
    options = replace(
        options,
        strict_replay=bool(options.replay),
        yes=True,
        tools=_with_callees([*(options.tools or ()), *(paths or ())]) if paths else options.tools,
        profile=profiles[0] if profiles else None,
    )
    with (
        time_limit(options.timeout) as deadline,
        Runtime(options, UnattendedFrontend(options.quiet), deadline) as runtime,
    ):
        toolbox = runtime.open_toolbox()
        cases = _select(toolbox, paths, keyword)
        offline = [case for case in cases if not case.needs_model]
        asking = [case for case in cases if case.needs_model] if prompts else []
        tested_models = _tested_models(runtime, toolbox, profiles, models, tool_count) if asking else []
        meter = runtime.enter_context(
            Meter(len(offline) + len(asking) * len(tested_models) * repeat, options.quiet)
        )

        def progress(passed: bool, usage: Usage, notices: Sequence[str]) -> None:
            meter.advance(passed, usage)
            for notice in notices:
                meter.log(f"warning: {notice}")

        # A recording is a sequence, so its requests have to come in one order.
        tester = Tester(toolbox, runtime, 1 if options.record or options.replay else jobs, progress)
        verdicts = tester.run_handlers(offline)
        verdicts += tester.ask_models(asking, tested_models, repeat, runtime.run_options())
    report = TestReport(verdicts, rate, skipped=len(cases) - len(offline) - len(asking))
    if options.json:
        print_json(report.document())
    else:
        print_text(report.text(options.quiet))
    if junit:
        files.replace(junit, report.junit())
    raise typer.Exit(ExitCode.FAULTS if report.failed else ExitCode.OK)


def _with_callees(paths: list[str]) -> list[str]:
    """These paths, and the files beside them whose tools their agents call."""
    paths = [os.path.expanduser(path) for path in paths]
    tools = readable_tools(paths) if any(map(os.path.isfile, paths)) else []
    return [*paths, *(tool.path for tool in called_neighbours(paths, tools))]


def _select(toolbox: Toolbox, paths: list[str] | None, keyword: str | None) -> list[Case]:
    roots = [os.path.realpath(os.path.expanduser(path)) for path in paths or ()]

    def is_under_test(path: str) -> bool:
        return not roots or any(
            Path(spelling(path)).is_relative_to(root)
            for root in roots
            for spelling in (os.path.abspath, os.path.realpath)
        )

    tools = [
        tool
        for tool in toolbox.tools.values()
        if tool.name in toolbox.allowed and tool.tests and is_under_test(tool.path)
    ]
    cases = [Case(tool, test) for tool in tools for test in tool.tests]
    if not cases:
        problem = "no tool has any `tests:`" if toolbox.tools else "there are no tool files"
        raise UsageError(f"there is nothing to test: {problem}", "`toolrun init` writes examples")
    if keyword:
        word = keyword.casefold()
        cases = [
            case for case in cases if word in case.name.casefold() or fnmatchcase(case.tool.name, keyword)
        ]
        if not cases:
            raise UsageError(f'-k "{keyword}" matches no test')
    return cases


def _tested_models(
    runtime: Runtime,
    toolbox: Toolbox,
    profiles: list[str] | None,
    models: list[str] | None,
    tool_count: str | None,
) -> list[ModelUnderTest]:
    options = runtime.options
    if len(profiles or ()) > 1 and (options.record or options.replay):
        raise UsageError("a recording is of one endpoint, so it cannot go with several profiles")
    counts = _counts(tool_count, len(toolbox.allowed)) if tool_count else [None]
    connector, tested_models = runtime.connector, []
    for profile, name in product(dict.fromkeys(profiles or [""]), dict.fromkeys(models or [""])):
        model = connector.connect(layers_for(replace(options, profile=profile or None, model=name or None)))
        model.adapter(toolbox, "auto").specs()
        label = " ".join(filter(None, [profile, name])) or model.settings.model
        tested_models += [ModelUnderTest(label, model, count, bool(profile or name)) for count in counts]
    return tested_models


def _counts(text: str, available: int) -> list[int | None]:
    words = [word.strip() for word in text.split(",")]
    if not all(word.isdecimal() and int(word) for word in words):
        raise UsageError(f'--tool-count takes numbers above 0, such as 5,20,50, but was "{text}"')
    if max(map(int, words)) > available:
        say(f"warning: there are only {available} tools, so no more than that are offered")
    return [*sorted({min(int(word), available) for word in words})]


def _rate(text: str) -> float:
    with suppress(ValueError):
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= rate <= 1:
            return rate
    raise UsageError(f'--min-pass takes a share, such as 0.8 or 80%, but was "{text}"')
