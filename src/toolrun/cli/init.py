"""`toolrun init`: start a tools folder from the examples, or a configuration file."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from toolrun.cli.import_ import DEFAULT_FOLDER, Folder, show_outcomes
from toolrun.cli.options import CliOptions, takes
from toolrun.cli.output import say, warn
from toolrun.core.errors import UsageError
from toolrun.importer import examples
from toolrun.importer.folder import ToolsFolder, create
from toolrun.runtime.trust import TrustList

app = typer.Typer(add_completion=False)


@app.command()
@takes("json")
def init(
    options: CliOptions,
    config: Annotated[bool, typer.Option("--config", help="Write your configuration file instead.")] = False,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Write the example tools into tools.d, and trust that folder if it is new. No file is overwritten."""
    if config:
        from toolrun.config.file import default_path

        # Private, since people go on to put headers with keys into it.
        show_outcomes(
            [create(Path(default_path()), examples.config_file().read_bytes(), 0o600)], options.json
        )
        advice = "Next, name your endpoint and model in that file, and check them with `toolrun doctor`."
    else:
        is_new = not os.path.lexists(folder)
        show_outcomes(ToolsFolder(folder).copy(examples.tools_folder(), examples.tool_files()), options.json)
        if is_new:  # one that was there may hold a stranger's files too
            _trust(folder)
        advice = _next_steps("" if folder == DEFAULT_FOLDER else f" -t {shlex.quote(folder)}")
    if not options.json:
        say(f"\n{advice}")


def _trust(folder: str) -> None:
    try:
        TrustList().add(folder)
    except UsageError as error:
        warn(f"{error.message}; {error.hint}")


def _next_steps(tools: str) -> str:
    steps = {
        f"toolrun list{tools}": "see the tools",
        f"toolrun call{tools} current_time zone=UTC": "run one, with no model",
        "toolrun init --config": "choose an endpoint and a model",
        f'toolrun once{tools} "What is in this folder?"': "let the model use them",
    }
    width = max(map(len, steps))
    return "\n".join(["Next:", *(f"  {command:{width}}  # {purpose}" for command, purpose in steps.items())])
