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

from toolrun.agent.agent import Agent
from toolrun.agent.history import History
from toolrun.cli.once import print_outcome
from toolrun.cli.options import Options, takes
from toolrun.cli.output import say, warn
from toolrun.config.layers import Layer, Layers
from toolrun.config.settings import resolve
from toolrun.core.messages import Message
from toolrun.core.secrets import Secrets
from toolrun.handlers.runner import Handlers
from toolrun.importer import examples
from toolrun.model.client import Model, RunOptions
from toolrun.model.recording.replay import Replay
from toolrun.toolfile.load import load_tools
from toolrun.tools.approval import Approvals
from toolrun.tools.toolbox import Toolbox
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
def demo(options: Options) -> None:
    """Watch a recorded model run real tools in a temporary folder. It needs no key and no network."""
    secrets, recording = Secrets(os.environ), Path(__file__).with_suffix(".jsonl")
    # Only the results can differ from the recorded run, and the view shows those.
    replay = Replay(str(recording), secrets, lambda _: None, _pace if can_redraw() else None)
    settings = resolve(Layers({"config": os.devnull}, Layer("the recording", replay.settings), environ={}))
    say(f"The model's part is a recording of {settings.model} on llama.cpp.")
    say(f"The tools really run, in a temporary folder, so nothing asks for approval.\n\n> {_PROMPT}\n")
    with ExitStack() as stack:
        stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory(prefix="toolrun-demo-"))))
        shutil.copy(examples.tools_folder() / "_samples/shopping.txt", os.curdir)
        tools = load_tools([str(examples.tools_folder())])
        toolbox = Toolbox(tools, stack.enter_context(Handlers(secrets, warn)), secrets, only=_TOOLS)
        agent = Agent(
            Model(settings, replay, replay=replay), toolbox, History(), Approvals(_TOOLS), RunOptions()
        )
        view = stack.enter_context(open_view(quiet=False, show_answer=os.isatty(1) and not options.json))
        view(finished := agent.run(Message("user", _PROMPT), view))
    print_outcome(finished, options, view)
    if not finished.error:
        say(_NEXT_STEPS)
    raise typer.Exit(finished.exit_code)


def _pace(recorded_delay: float) -> None:
    """Slow enough to read, and without the recording machine's long waits."""
    time.sleep(0.7 if recorded_delay > 0.7 else 0.05)
