"""`toolrun show`: one tool's exact wire JSON."""

import json
from typing import Annotated

import typer

from toolrun.cli.completion import tool_names
from toolrun.cli.frontend import TerminalFrontend
from toolrun.cli.options import MODEL, TOOL_FILES, CliOptions, takes
from toolrun.cli.output import print_text, say
from toolrun.config.settings import resolve
from toolrun.core.messages import JsonObject
from toolrun.core.tool import Tool
from toolrun.model.first_features import features_of
from toolrun.model.tool_adapter import ToolAdapter
from toolrun.model.wire import load_wire
from toolrun.runtime.runtime import Runtime

app = typer.Typer(add_completion=False)
# What decides how a tool is sent.
SHAPING = (*TOOL_FILES, *MODEL, "no_stream")


@app.command()
@takes(SHAPING, "json")
def show(
    options: CliOptions,
    name: Annotated[
        str, typer.Argument(metavar="NAME", autocompletion=tool_names, help="A tool or a namespace.")
    ],
) -> None:
    """Print the JSON that a tool is sent as, to the configured endpoint or in the format of --api."""
    adapter = open_adapter(options, needed=name)
    toolbox = adapter.toolbox
    members = [tool for tool in toolbox.tools.values() if tool.namespace and tool.namespace.name == name]
    tools = members or [toolbox.named(name)]
    adapter.specs()  # in order, because strict tools may share a budget
    definitions = wire_json(adapter, tools, options)
    shown = json.dumps(definitions[0] if len(definitions) == 1 else definitions, ensure_ascii=False, indent=2)
    print_text(toolbox.secrets.mask(shown))
    for tool in tools:
        if reason := _why_not_strict(adapter, tool):
            say(f"{tool.name} cannot be strict, because {reason}")
        if adapter.awaits_search(tool.name):
            say(f"{tool.name} is deferred: it is sent only after a search has found it")


def open_adapter(options: CliOptions, needed: str | None = None) -> ToolAdapter:
    """The tools as the configured endpoint would get them. No model and no key are needed."""
    with Runtime(options, TerminalFrontend(options.quiet)) as runtime:
        settings = resolve(runtime.layers)
        return ToolAdapter(
            runtime.open_toolbox(needed=needed), load_wire(settings.api), features_of(settings)
        )


def wire_json(adapter: ToolAdapter, tools: list[Tool], options: CliOptions) -> list[JsonObject]:
    specs = [adapter.spec(tool) for tool in tools]
    definitions = adapter.wire.tools(specs, not options.no_stream, adapter.features)
    # A deferred tool brings the provider's search tool along.
    return definitions[:-1] if any(spec.deferred for spec in specs) else definitions


def _why_not_strict(adapter: ToolAdapter, tool: Tool) -> str | None:
    from toolrun.schema.strict.rewrite import NotStrict, rewrite

    if tool.kind != "function" or tool.strict is False:
        return None
    try:
        rewrite(adapter.toolbox.parameters(tool), adapter.wire.strict_dialect)
    except NotStrict as error:
        return error.reason_and_place
    if tool.name in adapter.over_strict_budget:
        return "the tools before it use up what this API allows in one request"
    return None
