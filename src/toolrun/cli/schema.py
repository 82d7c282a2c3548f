"""`toolrun schema`"""

import json

import typer

from toolrun.cli.options import CliOptions, takes
from toolrun.cli.output import print_text
from toolrun.toolfile.editor_schema import file_schema

app = typer.Typer(add_completion=False)


@app.command()
@takes("json")
def schema(options: CliOptions) -> None:
    """Print the JSON Schema of a tool file, for completion in editors."""
    print_text(json.dumps(file_schema(), indent=2))
