"""The chat's slash commands. `/name` is the method `_name`, and has a line in the help."""

import os
import shlex
import shutil
import textwrap
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from toolrun.agent.context.marks import is_prompt
from toolrun.cli.chat.runs import Chat
from toolrun.cli.chat.syntax import slash_command
from toolrun.cli.output import say, warn
from toolrun.core import attachments, urls
from toolrun.core.errors import ToolrunError, UsageError, did_you_mean
from toolrun.core.names import MODES, matches
from toolrun.core.words import count
from toolrun.runtime.tool_paths import tool_paths
from toolrun.tools.run_context import BUDGETS
from toolrun.ui.summary import fullness, shorten, tokens
from toolrun.ui.text import visible

_HELP = {
    "/help": "This list.",
    "/tools [on|off NAME...]": "List the tools, or switch some by name or glob.",
    "/choice [CHOICE]": "Set the tool choice: auto, required, none or a name.",
    "/approvals [revoke N|all]": "List what runs unasked, or take some of it back.",
    "/reload": "Read the tool files again.",
    "/model [NAME]": "Show or switch the model.",
    "/profile [NAME]": "List the profiles, or switch to one.",
    "/system [TEXT|-]": "Show, set or remove the system prompt.",
    "/attach [FILE...|-]": "Add files to the next prompt, or drop them.",
    "/last": "The last calls and their results, in full.",
    "/usage": "The tokens, the cost, and how full the context is.",
    "/undo": "Forget the last prompt and all that followed it.",
    "/retry": "Go on after a failure, or ask the last prompt again.",
    "/compact": "Replace the conversation by a summary.",
    "/clear": "Start a new conversation.",
    "/exit": "Leave.",
}
_KEYS = {
    "@PATH": "Attach that file to the prompt.",
    "!COMMAND": "Run it yourself; its output joins the next prompt.",
    "Enter, during a run": "Steer: the model reads it before its next action.",
    "Alt-Enter, or \\ Enter": "A new line.",
    "Tab": "Complete a command, a tool's name or a path.",
    "Up, Ctrl-R": "Recall or search earlier prompts.",
    "Ctrl-X Ctrl-E": "Write the prompt in $EDITOR.",
    "Ctrl-C": "Stop the reply or the tool, or clear the line.",
}
_ALIASES = {"/quit": "/exit", "/?": "/help"}


class Commands:
    def __init__(self, chat: Chat) -> None:
        self._chat, self._conversation, self._runner = chat, chat.conversation, chat.conversation.runner
        self._switched: dict[str, bool] = {}  # by /tools; it outlasts /reload
        self._takes_text = {usage.split()[0]: " " in usage for usage in _HELP}
        self.names = list(self._takes_text)

    def run(self, line: str) -> bool:
        """False if the line is a prompt, as one that starts with a path is."""
        if not (parts := slash_command(line)):
            return False
        name, text = _ALIASES.get(parts[0], parts[0].lower()), parts[1]
        if name not in self.names:
            hint = "/help lists them; to send a prompt that starts so, put a space before it"
            raise UsageError(f"there is no command {name}{did_you_mean(name, self.names)}", hint)
        if text and not self._takes_text[name]:
            raise UsageError(f"{name} takes nothing after it")
        command: Callable[..., None] = getattr(self, f"_{name[1:]}")
        command(*([text] if self._takes_text[name] else []))
        return True

    def choices(self, command: str) -> Iterable[str]:
        """The words that may follow a command, or stand in a prompt."""
        tools = self._runner.toolbox.tools
        after = {
            "/tools": ["on", "off", *tools],
            "/choice": [*MODES, *tools],
            "/approvals": ["revoke", "all"],
            "/profile": list(self._conversation.runtime.layers.config.profiles),
        }
        return after.get(command, () if command in self.names else tools)

    def endpoint(self) -> str:
        settings, profile = self._runner.model.settings, self._conversation.runtime.layers.profile
        details = f"{settings.api} API" + (f", profile {profile}" if profile else "")
        return f"{settings.model} at {urls.shown(settings.base_url)} ({details})"

    def tools_origin(self) -> str:
        toolbox, (paths, named) = self._runner.toolbox, tool_paths(self._conversation.runtime.layers)
        if not toolbox.tools:
            return "no tools; `toolrun init` starts a tools.d folder, and -t names another"
        off = len(toolbox.tools) - len(toolbox.allowed)
        places = ", ".join(paths) if named else os.path.join(os.curdir, paths[0])
        return f"{count(len(toolbox.tools), 'tool')} from {places}" + (f" ({off} off)" if off else "")

    def _help(self) -> None:
        say(f"{_columns(_HELP)}\n\n{_columns(_KEYS)}")

    def _tools(self, text: str) -> None:
        toolbox = self._runner.toolbox
        if text:
            state, *patterns = text.replace(",", " ").split() or [""]
            if state not in ("on", "off") or not patterns:
                raise UsageError(
                    "say which tools to switch, and how", "as in /tools off run_* or /tools on *"
                )
            toolbox.require_matches("/tools", patterns)
            named = [name for name in toolbox.loaded if matches(name, patterns)]
            self._switch(self._switched | dict.fromkeys(named, state == "on"))
            say(f"{state}: {', '.join(named) if len(named) <= 4 else count(len(named), 'tool')}")
            return
        width = shutil.get_terminal_size().columns - 1
        size = max(map(len, toolbox.tools), default=0)
        for name, tool in toolbox.tools.items():
            start = f"{'on ' if name in toolbox.allowed else 'off'}  {name:{size}}  "
            say(start + shorten(tool.description, max(width - len(start), 10)))
        say(self.tools_origin())

    def _choice(self, text: str) -> None:
        if text:
            self._runner.change(options=self._runner.options._replace(choice=text))
        say(f"tool choice: {self._runner.options.choice}")

    def _approvals(self, text: str) -> None:
        approvals = self._conversation.runtime.run.approvals
        grants = {str(number): grant for number, grant in enumerate(approvals.grants(), 1)}
        verb, _, which = text.partition(" ")
        if not text:
            lines = [f"{number}  {visible(str(grant))}" for number, grant in grants.items()]
            say("\n".join(lines) or "nothing is approved in advance")
            return
        numbers = list(grants) if which.strip() == "all" else which.replace(",", " ").split()
        if verb != "revoke" or not which or not grants.keys() >= set(numbers):
            raise UsageError("say which to revoke, by its number in /approvals", "as in /approvals revoke 1")
        for number in dict.fromkeys(numbers):
            approvals.revoke(grants[number])
            say(f"revoked: {visible(str(grants[number]))}")

    def _reload(self) -> None:
        self._conversation.reload_tools()
        self._switch(self._switched)
        say(f"reloaded: {self.tools_origin()}")

    def _model(self, text: str) -> None:
        if text:
            self._reconfigure(model=text)
        say(self.endpoint())

    def _profile(self, text: str) -> None:
        before = self._conversation.runtime.layers
        if not text:
            names = [f"{'*' if name == before.profile else ' '} {name}" for name in before.config.profiles]
            say("\n".join(names) or "there are no profiles; `toolrun init --config` starts a file for them")
            return
        # The flags that named the old endpoint would overrule the profile.
        options = self._conversation.runtime.options
        self._reconfigure(profile=text, model=None, base_url=None, api=None, local=None)
        after = self._conversation.runtime.layers
        try:
            if tool_paths(after) != tool_paths(before) or after.get("sandbox") != before.get("sandbox"):
                self._reload()
        except ToolrunError:  # the new profile must not get the old tools
            self._conversation.reconfigure(options)
            raise
        say(self.endpoint())
        if lifted := [name for name in ("sandbox", *BUDGETS) if before.get(name) and not after.get(name)]:
            warn(f"this profile has no {' and no '.join(lifted)}, so the earlier one's no longer holds")

    def _system(self, text: str) -> None:
        if text:
            self._reconfigure(system="" if text == "-" else text, system_file=None)
        own = self._runner.options.system
        say(f"system prompt: {(self._runner.model.settings.system if own is None else own) or '(none)'}")

    def _attach(self, text: str) -> None:
        chat = self._chat
        chat.attached = [] if text == "-" else [*chat.attached, *map(attachments.load, _paths(text))]
        say(f"{count(len(chat.attached), 'file')} will go with the next prompt")

    def _last(self) -> None:
        from toolrun.ui.conversation import as_text

        history, exchange = self._runner.history, []
        for message in reversed(history.messages):
            if message.calls or message.results:
                exchange.append(message._replace(text="", reasoning=""))
            elif exchange and is_prompt(message):
                break
        say(as_text(reversed(exchange)) or "no tool has been called yet")

    def _usage(self) -> None:
        say(tokens(self._runner.history.usage) or "the endpoint has reported no tokens yet")
        if measured := self._runner.history.fullness:
            say(f"{fullness(*measured)} ({measured[0]:,} of {measured[1]:,} tokens)")

    def _undo(self) -> None:
        history = self._runner.history
        called = {call.id for message in history.messages for call in message.calls}
        if not (prompt := history.undo()):
            raise UsageError("there is no prompt to undo")
        called -= {call.id for message in history.messages for call in message.calls}
        say(f"undone: {shorten(prompt.text, 60)}" + ("\nWhat its calls did stays done." if called else ""))

    def _retry(self) -> None:
        history = self._runner.history
        if (position := history.last_prompt()) is None:
            raise UsageError("there is no prompt to retry")
        # Calls that have already run are kept, so that a failure never makes them run twice.
        goes_on = history.unfinished and position < len(history.messages) - 1
        steering = [] if goes_on else [each for each in history.messages[position:] if each.steering]
        for message in steering:  # "do not delete anything" holds for the second try too
            self._conversation.runtime.run.inbox.put(message)
        self._chat.run(None if goes_on else history.undo())

    def _compact(self) -> None:
        self._chat.compact()
        way_on = "; /retry goes on with your last prompt" if self._runner.history.unfinished else ""
        say(f"the conversation became a summary{way_on}")

    def _clear(self) -> None:
        old, self._chat.attached = self._runner.history.saved_as, []
        self._conversation.new_session()
        say("a new conversation" + (f"; the old one is saved as {old}" if old else ""))

    def _exit(self) -> None:
        raise EOFError

    def _reconfigure(self, **options: Any) -> None:
        self._conversation.reconfigure(replace(self._conversation.runtime.options, **options))

    def _switch(self, switched: dict[str, bool]) -> None:
        toolbox = self._runner.toolbox
        if switched:
            only = ["*"] if toolbox.only is None else toolbox.only
            on = [name for name in toolbox.loaded if switched.get(name, matches(name, only))]
            self._runner.change(toolbox=toolbox.narrowed(on if len(on) < len(toolbox.loaded) else None))
        self._switched = switched


def _paths(text: str) -> list[str]:
    """One path as it is, spaces and all, or several as a shell would read them."""
    if not os.path.exists(os.path.expanduser(text)):
        with suppress(ValueError):
            return shlex.split(text)
    return [text]


def _columns(rows: dict[str, str]) -> str:
    width, lines = shutil.get_terminal_size().columns, []
    for name, text in rows.items():
        if width < 80:
            lines += [name, textwrap.fill(text, width, initial_indent="    ", subsequent_indent="    ")]
        else:
            lines.append(textwrap.fill(text, width, initial_indent=f"{name:27}", subsequent_indent=" " * 27))
    return "\n".join(lines)
