"""`toolrun chat`: a conversation, typed at a prompt or piped in a line at a time."""

import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from toolrun.agent import session
from toolrun.cli import signals
from toolrun.cli.chat_commands import Commands
from toolrun.cli.chat_runs import Chat
from toolrun.cli.frontend import TerminalFrontend
from toolrun.cli.options import CONTROL, ENDPOINT, LIMITS, OUTPUT, PROMPT, SESSIONS, TOOLS, CliOptions, takes
from toolrun.cli.output import print_json, report, say
from toolrun.cli.session import CliSession
from toolrun.core import attachments
from toolrun.core.errors import Stopped, ToolrunError, UsageError
from toolrun.core.limits import MAX_INPUT_BYTES
from toolrun.ui import jsonl
from toolrun.ui.summary import fullness, shorten
from toolrun.ui.terminal import is_dumb_terminal

app = typer.Typer(add_completion=False)


@app.command()
@takes(ENDPOINT, PROMPT, TOOLS, LIMITS, CONTROL, SESSIONS, OUTPUT)
def chat(
    options: CliOptions,
    prompt: Annotated[str | None, typer.Argument(metavar="[PROMPT]", help="The first prompt.")] = None,
) -> None:
    """Hold a conversation. Type /help in it for its commands and keys.

    When stdin is not a terminal, each line is a prompt or a command. --timeout limits each prompt.
    """
    if "-" in (options.attach or ()):
        raise UsageError("chat reads its prompts from stdin, so -a - cannot", "attach a file, or use `once`")
    with CliSession(options, _ChatFrontend(options.quiet), "chat") as conversation:
        talk = Chat(conversation, options, interactive=os.isatty(0))
        talk.attached = [attachments.load(path) for path in options.attach or ()]
        commands = Commands(talk)
        if talk.interactive and not options.quiet:
            _greet(talk, commands)
        try:
            _converse(talk, commands, prompt)
            exit_code = 0 if talk.interactive else talk.last_failure
        except Stopped as stop:
            if not options.json:  # which has the answers so far to print
                raise
            report(stop)
            conversation.runtime.hurry()
            exit_code = stop.exit_code
        if talk.interactive and conversation.session.id and not options.quiet:
            say(f"To go on: toolrun chat --resume {conversation.session.id}")
    if options.json:
        prompts = [jsonl.document(finished) for finished in talk.finished]
        print_json({"prompts": prompts, "exit_code": exit_code, "session": conversation.session.id})
    raise typer.Exit(exit_code)


class _ChatFrontend(TerminalFrontend):
    def found_tools(self, folder: str, number: int) -> None:
        """The greeting names them."""

    def server_failed(self, error: UsageError) -> None:
        self.warn(
            f"{error.message}\n  its tools are left out: {error.hint or 'mend that'}; /reload tries again"
        )


def _converse(talk: Chat, commands: Commands, first: str | None) -> None:
    read = _editor(talk, commands) if talk.interactive else _read_line
    begins = not first and talk.conversation.has_opening()
    while True:
        try:
            if talk.interactive:
                signals.carry_on()
            if begins:
                begins = False
                talk.send("")
            line, first = first or read(), None
            if not commands.run(line) and line.strip():
                talk.send(line.strip())
        except EOFError:
            return
        except ToolrunError as error:
            report(error)
            talk.last_failure = error.exit_code
        except Stopped as stop:
            if not talk.interactive or stop.exit_code in (128 + signal.SIGTERM, 128 + signal.SIGHUP):
                raise
            say(stop.message)
        except KeyboardInterrupt:
            say("Ctrl-D or /exit leaves the chat.")
        if talk.interactive:
            say("")


def _editor(talk: Chat, commands: Commands) -> Callable[[], str]:
    if is_dumb_terminal():
        return lambda: _read_line("> ")
    from toolrun.ui.prompt import Editor

    history_file = os.path.join(os.path.dirname(session.folder()), "chat-history")
    editor = Editor(commands.names, commands.choices, history_file, lambda: talk.conversation.session.saving)

    def read() -> str:
        measured = talk.conversation.runner.history.fullness
        return editor.read(fullness(*measured) if measured else "")

    return read


def _read_line(prompt: str = "") -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    line = sys.stdin.buffer.readline(MAX_INPUT_BYTES + 1)
    if not line:
        raise EOFError
    try:
        if isinstance(text := attachments.media_or_text("a line of stdin", line), str):
            return text
        raise UsageError("stdin is an image or a PDF, not lines of text", "pass the file with -a")
    except UsageError as error:
        # What follows could be the rest of this line, and must not be taken for prompts.
        raise Stopped(error.message, error.exit_code, error.hint) from None


def _greet(talk: Chat, commands: Commands) -> None:
    conversation, history = talk.conversation, talk.conversation.runner.history
    lines = [commands.endpoint(), commands.tools_origin()]
    if conversation.resumed:
        lines += [] if talk.options.continue_ else [f"continuing session {conversation.resumed.id}"]
        if (position := history.last_prompt()) is not None:
            answer = "(no answer yet: /retry goes on)" if history.unfinished else history.messages[-1].text
            lines += [f"  you: {shorten(history.messages[position].text)}", f"  model: {shorten(answer)}"]
    say("\n".join([*lines, "/help lists the commands and keys; Ctrl-D leaves.", ""]))
