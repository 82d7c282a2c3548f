"""`toolrun call`: one tool, with no model, through the same checks."""

import json
import sys
from typing import Annotated

import typer

from toolrun.cli.completion import tool_names
from toolrun.cli.frontend import TerminalFrontend
from toolrun.cli.options import MODEL, TOOL_FILES, CliOptions, takes
from toolrun.cli.output import print_json, print_text, say
from toolrun.cli.signals import time_limit
from toolrun.core.errors import ExitCode, ToolrunError, UsageError
from toolrun.core.limits import MAX_INPUT_BYTES, MB
from toolrun.core.messages import Call, JsonObject, Result
from toolrun.core.tool import Tool
from toolrun.runtime.runtime import Runtime
from toolrun.schema.assignments import parse_value, split_assignments
from toolrun.tools.executor import Executor

app = typer.Typer(add_completion=False)


@app.command()
@takes(TOOL_FILES, MODEL, "timeout", "approve", "yes", "json", "quiet")
def call(
    options: CliOptions,
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", autocompletion=tool_names, help="The tool, such as read_file or crm.find."
        ),
    ],
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[JSON | KEY=VALUE...]", help="The arguments; - reads JSON from stdin."),
    ] = None,
) -> None:
    """Run one tool with no model, through the same checks, and print its whole result.

    VALUE is read as JSON, unless the parameter is a string. A custom tool also takes its bare input.
    """
    with (
        time_limit(options.timeout) as deadline,
        Runtime(options, TerminalFrontend(options.quiet), deadline) as runtime,
    ):
        toolbox = runtime.open_toolbox(needed=name)
        tool = toolbox.named(name)
        runtime.check_approvals(toolbox)
        if not tool.handler:
            raise UsageError(f"{tool.name} is a built-in tool, which only its provider can run")
        toolbox.handlers.require_variables([tool])
        toolbox.handlers.warm([tool])
        executor = Executor(toolbox, runtime.run, uncut=True, exact=True)
        result, event = executor.execute(Call("call", tool.name, _arguments_json(tool, words or [])), tool)
        if result.status == "invalid":
            raise UsageError(result.text)
        if result.status == "denied":
            raise ToolrunError(f"{tool.name} was not run: you denied it")
        exit_code = ExitCode.FAULTS if result.is_error else ExitCode.OK
        if options.json:
            print_json(
                {"name": tool.name, "arguments": event.arguments, **_fields(result), "exit_code": exit_code}
            )
        else:
            print_text(result.text)
        if result.withheld:
            say(f"withheld from the handler: {', '.join(result.withheld)}; pass_env lets them through")
    raise typer.Exit(exit_code)


def _fields(result: Result) -> JsonObject:
    files = [
        {"name": each.name, "media_type": each.media_type, "data": each.data} for each in result.attachments
    ]
    return {"result": result.text, "is_error": result.is_error, "truncated": result.truncated, "files": files}


def _arguments_json(tool: Tool, words: list[str]) -> str:
    if words == ["-"]:
        words = [_read_stdin()]
    if len(words) == 1 and tool.kind == "custom" and not words[0].lstrip().startswith(("input=", '{"input"')):
        return json.dumps({"input": words[0]})
    if len(words) == 1 and words[0].lstrip().startswith(("{", "[")):
        return words[0]
    texts = split_assignments(words)
    return json.dumps(
        {key: parse_value(tool.parameters, key, text) for key, text in texts.items()}, ensure_ascii=False
    )


def _read_stdin() -> str:
    """A tool must not get arguments that were cut short or mended."""
    if len(data := sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)) > MAX_INPUT_BYTES:
        raise UsageError(f"stdin is larger than the limit of {MAX_INPUT_BYTES // MB} MB")
    try:
        return data.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise UsageError("stdin is not UTF-8 text", "convert it to UTF-8") from None
