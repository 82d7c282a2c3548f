"""`toolrun demo`: a recorded model, and the example tools really running.

demo.jsonl is what `toolrun once --record` wrote for this prompt and these tools, unedited.
"""

import os
import shutil
import tempfile
import time
from contextlib import ExitStack, chdir
from pathlib import Path

import typer

from toolrun.cli.options import CliOptions, takes
from toolrun.cli.outcome import print_outcome
from toolrun.cli.output import say
from toolrun.config.layers import Layers
from toolrun.core.messages import Message
from toolrun.importer import examples
from toolrun.runtime.frontend import Frontend
from toolrun.runtime.options import Options
from toolrun.runtime.runtime import Runtime
from toolrun.ui.choose import open_view
from toolrun.ui.terminal import can_redraw

app = typer.Typer(add_completion=False)

_PROMPT = (
    "Read shopping.txt. Then create the file letter.txt with a polite letter "
    "that asks my neighbour Sam to buy the things on that list."
)
_TOOLS = ("create_file", "query_sqlite", "read_file")
_NEXT_STEPS = """
For a live model, get the same tools and name an endpoint:
  toolrun init
  toolrun chat --base-url http://localhost:8080/v1 -m MODEL
With OPENAI_API_KEY or ANTHROPIC_API_KEY set, `toolrun chat` is enough."""


@app.command()
@takes("json")
def demo(options: CliOptions) -> None:
    """Watch a recorded model run real tools in a temporary folder. It needs no key and no network."""
    recording = str(Path(__file__).with_suffix(".jsonl"))
    chosen = Options(tools=[str(examples.tools_folder())], only=_TOOLS, approve=_TOOLS, replay=recording)
    layers = Layers({"config": os.devnull, "tools": chosen.tools, "only": chosen.only}, environ={})
    with ExitStack() as stack:
        stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory(prefix="toolrun-demo-"))))
        shutil.copy(examples.tools_folder() / "_samples/shopping.txt", os.curdir)
        # A silent frontend: only the results can differ from the recorded run, and the view shows those.
        runtime = stack.enter_context(Runtime(chosen, Frontend(), layers=layers))
        runner = runtime.open_runner()
        if runner.model.replay and can_redraw():
            runner.model.replay.pace = _pace
        say(f"The model's part is a recording of {runner.model.settings.model} on llama.cpp.")
        say(f"The tools really run, in a temporary folder, so nothing asks for approval.\n\n> {_PROMPT}\n")
        view = stack.enter_context(open_view(quiet=False, show_answer=os.isatty(1) and not options.json))
        finished = runner.run(Message("user", _PROMPT), runtime.run, view)
    print_outcome(finished, options, view)
    if not finished.error:
        say(_NEXT_STEPS)
    raise typer.Exit(finished.exit_code)


def _pace(recorded_delay: float) -> None:
    """Slow enough to read, and without the recording machine's long waits."""
    time.sleep(0.7 if recorded_delay > 0.7 else 0.05)
