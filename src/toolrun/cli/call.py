"""`toolrun call`: one tool, with no model, through the same checks."""

import json
import sys
from contextlib import ExitStack
from typing import Annotated

import typer

from toolrun.cli.completion import tool_names
from toolrun.cli.options import TOOL_FILES, Options, takes
from toolrun.cli.output import print_json, print_text, say
from toolrun.cli.setup import approvals_for, open_toolbox
from toolrun.cli.signals import time_limit
from toolrun.core.errors import ApprovalNeeded, ExitCode, ToolrunError, UsageError
from toolrun.core.limits import MAX_INPUT_BYTES
from toolrun.core.tool import Tool
from toolrun.schema.assignments import parse_value, split_assignments
from toolrun.tools.toolbox import Refused
from toolrun.ui.view import View

app = typer.Typer(add_completion=False)


@app.command()
@takes(TOOL_FILES, "timeout", "approve", "yes", "json", "quiet")
def call(
    options: Options,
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
    with time_limit(options.timeout), ExitStack() as stack:
        toolbox = open_toolbox(options, stack, needed=name)
        tool, approvals = toolbox.named(name), approvals_for(options, toolbox, View().ask)
        if not tool.handler:
            raise UsageError(f"{tool.name} is a built-in tool, which only its provider can run")
        toolbox.handlers.require_variables([tool])
        toolbox.handlers.warm([tool])
        try:
            arguments = toolbox.check(tool, _arguments_json(tool, words or []))
        except Refused as refusal:
            raise UsageError(f"{tool.name} was not run: {refusal}") from None
        if tool.handler.confirm:
            if not (answer := approvals.decide(tool.name, arguments)):
                raise ApprovalNeeded(tool.name)
            if answer.verdict == "no":
                raise ToolrunError(f"{tool.name} was not run: you denied it")
        output = toolbox.handlers.run(tool, arguments, max_output=MAX_INPUT_BYTES, exact=True)
    exit_code = ExitCode.FAULTS if output.is_error else ExitCode.OK
    if options.json:
        files = [attachment._asdict() for attachment in output.attachments]
        outcome = {
            "result": output.text,
            "is_error": output.is_error,
            "truncated": output.truncated,
            "files": files,
        }
        print_json({"name": tool.name, "arguments": arguments, **outcome, "exit_code": exit_code})
    else:
        print_text(output.text)
    if output.withheld:
        say(f"withheld from the handler: {', '.join(output.withheld)}; pass_env lets them through")
    raise typer.Exit(exit_code)


def _arguments_json(tool: Tool, words: list[str]) -> str:
    if words == ["-"]:
        words = [sys.stdin.buffer.read(MAX_INPUT_BYTES + 1).decode("utf-8-sig", "replace").rstrip("\r\n")]
    if len(words) == 1 and tool.kind == "custom" and not words[0].lstrip().startswith(("input=", '{"input"')):
        return json.dumps({"input": words[0]})
    if len(words) == 1 and words[0].lstrip().startswith(("{", "[")):
        return words[0]
    texts = split_assignments(words)
    return json.dumps(
        {key: parse_value(tool.parameters, key, text) for key, text in texts.items()}, ensure_ascii=False
    )
