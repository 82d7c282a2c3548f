"""`toolrun validate`"""

import gc
import os
from dataclasses import replace
from enum import StrEnum
from typing import Annotated, Literal

import typer

from toolrun import lint
from toolrun.cli.options import CliOptions, takes
from toolrun.cli.output import print_json, print_text, say
from toolrun.core.diagnostics import Diagnostic, in_order
from toolrun.core.errors import ExitCode, UsageError
from toolrun.lint import formats
from toolrun.lint.rule import why_not_ignorable

app = typer.Typer(add_completion=False)

Format = Literal["text", "json", "github", "sarif"]


class Provider(StrEnum):
    openai = "openai"
    anthropic = "anthropic"
    gemini = "gemini"


@app.command()
@takes("config", "profile", "tools", "json")
def validate(
    options: CliOptions,
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...", help="Tool files or folders. Default: those that a run would load."
        ),
    ] = None,
    format_: Annotated[Format, typer.Option("--format", help="How to print the findings.")] = "text",
    target: Annotated[
        list[Provider] | None, typer.Option(help="Apply this provider's rules (openai). Repeats.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Switch a rule off. Repeats.")
    ] = None,
    fail_on: Annotated[
        Literal["error", "warning"], typer.Option(help="The least finding that makes the exit code 1.")
    ] = "error",
) -> None:
    """Check tool files offline. No handler is run or imported, and no connection is opened."""
    ignored = {name.strip() for names in ignore or () for name in names.split(",")}
    for name in sorted(ignored):
        if problem := why_not_ignorable(name):
            raise UsageError(f"--ignore: {problem}")
    config_faults = _check_config(options.config) if options.config else []
    paths = [*(paths or ()), *(options.tools or ())] or _default_paths(options, bool(config_faults))
    gc.disable()  # it keeps all that it reads, so a sweep would find nothing
    report = lint.validate(paths, [provider.value for provider in target or [Provider.openai]], ignored)
    report = report._replace(diagnostics=config_faults + report.diagnostics)
    if not report.files and not report.diagnostics:
        where = ", ".join(paths) or "./tools.d"
        raise UsageError(f"found no tool files in {where}", "name a path, or start with `toolrun init`")
    _print(report, "json" if options.json else format_)
    if report.count_of("error") or (fail_on == "warning" and report.diagnostics):
        raise typer.Exit(ExitCode.FAULTS)


def _check_config(path: str) -> list[Diagnostic]:
    from toolrun.config.file import check_file

    if not os.path.lexists(path):
        raise UsageError(f"there is no configuration file {path}")
    return in_order(check_file(path))


def _default_paths(options: CliOptions, config_is_broken: bool) -> list[str]:
    from toolrun.runtime.layering import layers_for
    from toolrun.runtime.tool_paths import tool_paths

    if config_is_broken:  # it names no tools, and must not keep the others from being checked
        options = replace(options, config=os.devnull, profile=None)
    return tool_paths(layers_for(options))[0]


def _print(report: lint.ValidationResult, format_: Format) -> None:
    if format_ in ("json", "sarif"):
        print_json(formats.as_json(report) if format_ == "json" else formats.as_sarif(report))
        return
    if report.diagnostics:
        print_text(formats.as_text(report) if format_ == "text" else formats.as_github(report))
    say(formats.summary(report))
