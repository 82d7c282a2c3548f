"""`toolrun chat`: a conversation, typed at a prompt or piped in a line at a time."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from toolrun.agent import session
from toolrun.cli import signals
from toolrun.cli.chat.commands import Commands
from toolrun.cli.chat.runs import Chat
from toolrun.cli.chat.syntax import mentioned_files, shell_command
from toolrun.cli.frontend import TerminalFrontend
from toolrun.cli.options import CONTROL, ENDPOINT, LIMITS, OUTPUT, PROMPT, SESSIONS, TOOLS, CliOptions, takes
from toolrun.cli.output import print_json, report, say
from toolrun.cli.session import CliSession
from toolrun.core import attachments
from toolrun.core.errors import Stopped, ToolrunError, UsageError
from toolrun.ui import jsonl
from toolrun.ui.summary import shorten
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
    frontend = _ChatFrontend(options.quiet)
    with CliSession(options, frontend, "chat") as conversation:
        talk = frontend.chat = Chat(conversation, options, interactive=os.isatty(0))
        talk.attached = [attachments.load(path) for path in options.attach or ()]
        commands = Commands(talk)
        if talk.interactive and not options.quiet:
            _greet(talk, commands)
        if talk.interactive:
            _take_the_keyboard(talk, commands, frontend)
        try:
            _converse(talk, commands, prompt)
            exit_code = 0 if talk.interactive else talk.last_failure
        except Stopped as stop:
            if not options.json:  # which has the answers so far to print
                raise
            report(stop)
            conversation.runtime.hurry()
            exit_code = stop.exit_code
        finally:
            for line in talk.lines.unsent():
                say(f"not sent: {line}")
        if talk.interactive and conversation.session.id and not options.quiet:
            say(f"To go on: toolrun chat --resume {conversation.session.id}")
    if options.json:
        prompts = [jsonl.document(finished) for finished in talk.finished]
        print_json({"prompts": prompts, "exit_code": exit_code, "session": conversation.session.id})
    raise typer.Exit(exit_code)


class _ChatFrontend(TerminalFrontend):
    chat: Chat

    @contextmanager
    def asking(self) -> Iterator[None]:
        with self.chat.lines.asking():
            self.chat.conversation.runtime.run.inbox.require_empty()
            yield

    def found_tools(self, folder: str, number: int) -> None:
        """The greeting names them."""

    def server_failed(self, error: UsageError) -> None:
        self.warn(
            f"{error.message}\n  its tools are left out: {error.hint or 'mend that'}; /reload tries again"
        )


def _converse(talk: Chat, commands: Commands, first: str | None) -> None:
    begins = not first and talk.conversation.has_opening()
    while True:
        try:
            if talk.interactive:
                signals.carry_on()
            if begins:
                begins = False
                talk.send("")
            # Only what a person types may run a command or name a file. An argument may be a script's data.
            is_typed = talk.interactive and not first
            line, first = first or talk.lines.read(), None
            if line.strip() and not commands.run(line):
                _send(talk, line, is_typed=is_typed)
        except EOFError:
            return
        except ToolrunError as error:
            report(error)
            talk.lines.hold()
            talk.last_failure = error.exit_code
        except Stopped as stop:
            if not talk.interactive or stop.exit_code in (128 + signal.SIGTERM, 128 + signal.SIGHUP):
                raise
            say(stop.message)
            talk.lines.hold()
        except KeyboardInterrupt:
            say("Ctrl-D or /exit leaves the chat.")
        if talk.interactive:
            say("")


def _send(talk: Chat, line: str, *, is_typed: bool) -> None:
    if is_typed and (command := shell_command(line)) is not None:
        from toolrun.cli.chat.shell import run_in_shell

        talk.attached.append(run_in_shell(command, talk.conversation.runtime.secrets))
        return
    paths = mentioned_files(line) if is_typed else []
    try:
        files = [attachments.load(path) for path in paths]
    except UsageError:
        talk.lines.hold(line)
        raise
    if paths and not talk.options.quiet:
        say(f"attached {', '.join(paths)}")
    talk.send(line.strip(), files)


def _take_the_keyboard(talk: Chat, commands: Commands, frontend: TerminalFrontend) -> None:
    from toolrun.cli.chat.typed_lines import TypedLines
    from toolrun.ui.prompt import Editor

    conversation, editor = talk.conversation, None
    if not is_dumb_terminal():
        history_file = os.path.join(os.path.dirname(session.folder()), "chat-history")
        editor = Editor(commands.names, commands.choices, history_file, lambda: conversation.session.saving)
    lines = TypedLines(conversation.runtime.run.inbox, frontend, editor)
    talk.lines, conversation.keyboard = lines, lines.keyboard


def _greet(talk: Chat, commands: Commands) -> None:
    conversation, history = talk.conversation, talk.conversation.runner.history
    lines = [commands.endpoint(), commands.tools_origin()]
    if conversation.resumed:
        lines += [] if talk.options.continue_ else [f"continuing session {conversation.resumed.id}"]
        if (position := history.last_prompt()) is not None:
            answer = "(no answer yet: /retry goes on)" if history.unfinished else history.messages[-1].text
            lines += [f"  you: {shorten(history.messages[position].text)}", f"  model: {shorten(answer)}"]
    say("\n".join([*lines, "/help lists the commands and keys; Ctrl-D leaves.", ""]))
