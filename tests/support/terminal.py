"""toolrun on a pseudo-terminal, and the screen that a person would see.

    terminal = toolrun.terminal("chat", columns=60, rows=20)
    terminal.wait_for(">")
    terminal.send("hello\\r")                # "\\x03" is Ctrl-C, "\\x04" Ctrl-D
    terminal.wait_for("Done")               # text, a compiled pattern, or a function of the text
    terminal.resize(columns=40, rows=10)
    assert terminal.finish().code == 0
    terminal.lines, terminal.text           # scrollback and screen; terminal.raw has the bytes

Pass `stdin=subprocess.PIPE` or `stdout=subprocess.PIPE` to keep that stream off the terminal.
"""

import contextlib
import fcntl
import os
import re
import termios
import threading

import pyte

from support.replies import PATIENCE


class _Screen(pyte.Screen):
    def __init__(self, columns, rows, answer):
        self.scrollback = []
        self.write_process_input = answer  # how the terminal reports its cursor
        super().__init__(columns, rows)

    def row(self, number):
        return "".join(self.buffer[number][column].data for column in range(self.columns)).rstrip()

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrollback.append(self.row(0))
        super().index()

    def resize(self, lines, columns):
        # pyte drops rows from the top; a terminal scrolls only as far as the cursor needs.
        cursor_row, self.cursor.y = self.cursor.y, self.lines - 1
        for _ in range(cursor_row + 1 - lines):
            self.index()
        self.cursor.y = min(cursor_row, lines - 1)
        for row in range(lines, self.lines):
            self.buffer.pop(row, None)
        self.lines = lines
        super().resize(lines, columns)


class Terminal:
    def __init__(self, start, arguments, columns=100, rows=30, env=None, **options):
        self.raw = bytearray()
        self.screen = _Screen(columns, rows, self.send)
        self._changed = threading.Condition()
        self._ended = False
        self.fd, device = os.openpty()
        termios.tcsetwinsize(self.fd, (rows, columns))
        self.process = start(
            *arguments,
            env={"TERM": "xterm-256color", **(env or {})},
            preexec_fn=lambda: fcntl.ioctl(device, termios.TIOCSCTTY, 0),
            **{"stdin": device, "stdout": device, "stderr": device, **options},
        )
        os.close(device)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        stream = pyte.ByteStream(self.screen)
        with contextlib.suppress(OSError):  # Linux reports the end of a terminal as an error
            while data := os.read(self.fd, 65536):
                with self._changed:
                    self.raw += data
                    stream.feed(data)
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    @property
    def visible(self):
        """The screen's rows, without the scrollback."""
        with self._changed:
            return [self.screen.row(number) for number in range(self.screen.lines)]

    @property
    def text(self):
        with self._changed:
            return "\n".join(self.screen.scrollback + self.visible).rstrip("\n")

    @property
    def lines(self):
        return self.text.split("\n")

    def send(self, keys):
        os.write(self.fd, keys.encode())

    def wait_for(self, wanted, timeout=PATIENCE):
        """Return the terminal's text as soon as it has what is wanted."""
        if isinstance(wanted, str):
            wanted = re.compile(re.escape(wanted))
        found = wanted.search if isinstance(wanted, re.Pattern) else wanted
        with self._changed:
            self._changed.wait_for(lambda: found(self.text) or self._ended, timeout)
            assert found(self.text), f"the terminal never showed {wanted}:\n{self.text}"
            return self.text

    def resize(self, columns, rows):
        with self._changed:
            self.screen.resize(rows, columns)
            termios.tcsetwinsize(self.fd, (rows, columns))

    def finish(self, stdin=None):
        """Wait for toolrun to end and for all its output to be drawn."""
        run = self.process.finish(stdin)
        self._reader.join(PATIENCE)
        assert "\nTraceback (most recent call last)" not in "\n" + self.text, self.text
        return run

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self._reader.join(PATIENCE)
        os.close(self.fd)
