"""The chat's line editor."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory
from prompt_toolkit.input.typeahead import get_typeahead, store_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import create_output
from prompt_toolkit.shortcuts import CompleteStyle

from toolrun.ui.draft import DraftLine

_CTRL_D = KeyPress(Keys.ControlD, "\x04")
_OPEN_MENTION = r"""(?<![^\s(\[{,])@(?:(["'])((?:(?!\1).)*)|((?:\\.|[^\s\\])*))\Z"""


class Editor:
    def __init__(
        self,
        commands: Sequence[str],
        choices: Callable[[str], Iterable[str]],
        history_file: str,
        saving: Callable[[], bool],
    ) -> None:
        """`choices` gives the words that may follow a line's first word."""
        self._session = PromptSession[str](
            [("bold ansimagenta", "> ")],
            multiline=True,
            prompt_continuation="  ",
            history=_PrivateHistory(history_file, saving),
            completer=_Completer(commands, choices),
            complete_while_typing=False,
            complete_style=CompleteStyle.READLINE_LIKE,
            key_bindings=_keys(),
            enable_open_in_editor=True,
            enable_suspend=True,
            tempfile_suffix=".md",
            output=create_output(always_prefer_tty=True),
        )

    def read(self, draft: DraftLine) -> str:
        """Raises EOFError for Ctrl-D, and KeyboardInterrupt for Ctrl-C on an empty line."""
        keyboard = self._session.app.input
        with keyboard.raw_mode():
            # A Ctrl-D that was typed while the terminal still gathered lines arrives as a zero byte.
            early = [_CTRL_D if press.key is Keys.ControlAt else press for press in keyboard.read_keys()]
            store_typeahead(keyboard, early)
            return self._session.prompt(default=Document(draft.text, len(draft.before)))

    def typed_ahead(self) -> list[KeyPress]:
        """Take the keys that came in with the last line's Enter."""
        return get_typeahead(self._session.app.input)

    def remember(self, lines: Iterable[str]) -> None:
        for line in lines:
            self._session.history.append_string(line)


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.is_cursor_at_the_end and buffer.text.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        else:
            buffer.validate_and_handle()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("c-c", filter=~is_searching)
    def discard(event: KeyPressEvent) -> None:
        if event.current_buffer.text:
            event.current_buffer.reset(append_to_history=True)  # the up arrow brings it back
        else:
            event.app.exit(exception=KeyboardInterrupt)

    return keys


class _PrivateHistory(FileHistory):
    """A history file that cannot be used costs the history, not the chat."""

    def __init__(self, path: str, saving: Callable[[], bool]) -> None:
        super().__init__(path)
        self._path, self._saving = path, saving

    def load_history_strings(self) -> Iterator[str]:
        with suppress(OSError):
            yield from super().load_history_strings()

    def store_string(self, string: str) -> None:
        if self._saving():
            with suppress(OSError, UnicodeError):
                os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
                os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
                super().store_string(string)


class _Completer(Completer):
    def __init__(self, commands: Sequence[str], choices: Callable[[str], Iterable[str]]) -> None:
        self._commands, self._choices = commands, choices
        self._paths = PathCompleter(expanduser=True)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before, word = document.text_before_cursor, document.get_word_before_cursor(WORD=True)
        if mention := re.search(_OPEN_MENTION, document.current_line_before_cursor):
            yield from self._complete_mention(mention, complete_event)
            return
        command, space, rest = before.partition(" ")
        names = self._choices(command) if space or not before.startswith("/") else self._commands
        yield from (Completion(name, -len(word)) for name in names if name.startswith(word))
        if command == "/attach" and space:
            yield from self._complete_path(rest.lstrip(), complete_event)
        elif word and command not in self._commands and (space or before.rfind("/") != 0):
            yield from self._complete_path(word, complete_event)

    def _complete_mention(self, mention: re.Match[str], event: CompleteEvent) -> Iterator[Completion]:
        quote, quoted, bare = mention.groups()
        for path in self._complete_path(quoted if quote else re.sub(r"\\(.)", r"\1", bare), event):
            if quote:
                yield Completion(path.text + ("" if path.text.endswith("/") else quote), 0, path.display)
            else:
                yield Completion(re.sub(r"""[\s\\"']""", r"\\\g<0>", path.text), 0, path.display)

    def _complete_path(self, start: str, event: CompleteEvent) -> Iterator[Completion]:
        for path in self._paths.get_completions(Document(start), event):
            slash = "/" if path.display_text.endswith("/") else ""
            yield Completion(path.text + slash, path.start_position, path.display)
