"""Make the README's picture: run `toolrun once` on a pseudo-terminal and replay its screen as an SVG.

    python scripts/screenshot.py http://127.0.0.1:8080/v1 MODEL [--prompt TEXT] [-- ONCE_OPTION...]

Nothing is scripted: the model's own calls run the tools in tools.d. The picture loops through the
frames at the speed of the run, and shows the last one where animation is not available.
"""

import argparse
import contextlib
import itertools
import os
import shlex
import subprocess
import sys
import termios
import time
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

import pyte

ROOT = Path(__file__).parents[1]
PROMPT = "What time is it in Asia/Tokyo?"
OPTIONS = ["--only", "current_time"]  # a small model chooses badly among many tools
COLUMNS, ROWS = 80, 40
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 19, 18
FRAME_SECONDS, HOLD_SECONDS = 0.1, 5
COLOURS = {
    "default": "#dcdee4",
    "brightblack": "#8b919d",
    "red": "#f07178",
    "green": "#98c379",
    "brown": "#e5c07b",
    "blue": "#61afef",
    "magenta": "#c678dd",
    "cyan": "#56b6c2",
}


class Frame(NamedTuple):
    seconds: float
    rows: list[str]  # an SVG element for each


class Screen(pyte.Screen):
    def select_graphic_rendition(self, *attributes: int, **_: bool) -> None:
        # pyte has no dim text, so grey stands in for it.
        super().select_graphic_rendition(*(90 if each == 2 else each for each in attributes))


def record(arguments: list[str], env: dict[str, str]) -> list[Frame]:
    screen = Screen(COLUMNS, ROWS)
    stream = pyte.ByteStream(screen)
    stream.feed(f"\x1b[2m$\x1b[0m toolrun {shlex.join(arguments)}\r\n\r\n".encode())
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (ROWS, COLUMNS))
    command = [sys.executable, "-m", "toolrun", *arguments, "--no-save"]
    process = subprocess.Popen(command, cwd=ROOT, env=env, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    started, frames = time.monotonic(), [Frame(0, snapshot(screen))]
    with contextlib.suppress(OSError):  # Linux reports the end of a terminal as an error
        while output := os.read(ours, 1 << 16):
            stream.feed(output)
            frames.append(Frame(time.monotonic() - started, snapshot(screen)))
            time.sleep(FRAME_SECONDS)
    if process.wait():
        sys.exit("\n".join([*screen.display, "The run failed, so the picture is unchanged."]))
    return frames


def snapshot(screen: Screen) -> list[str]:
    used = max(number for number, row in enumerate(screen.display, 1) if row.strip())
    return [draw_row(screen, number) for number in range(used)]


def draw_row(screen: Screen, number: int) -> str:
    spans = []
    cells = [
        (column, screen.buffer[number][column]) for column in range(len(screen.display[number].rstrip()))
    ]
    # Each symbol is placed by itself, since it may come from a font of another width.
    runs = itertools.groupby(
        cells, lambda cell: (cell[1].fg, cell[1].bold, cell[1].data.isascii() or cell[0])
    )
    for (colour, bold, _), run in runs:
        columns, characters = zip(*run, strict=True)
        weight = ' font-weight="bold"' if bold else ""
        text = escape("".join(character.data for character in characters)).replace(" ", "\xa0")
        left = MARGIN + columns[0] * CELL_WIDTH
        spans.append(f'<tspan x="{left:.1f}" fill="{COLOURS[colour]}"{weight}>{text}</tspan>')
    return f'<text y="{MARGIN + (number + 0.75) * CELL_HEIGHT:.0f}">{"".join(spans)}</text>' if spans else ""


def animate(frames: list[Frame]) -> str:
    """Each distinct row is drawn once, and is visible during the frames that have it."""
    total = frames[-1].seconds + HOLD_SECONDS
    elements = []
    for row in dict.fromkeys(row for frame in frames for row in frame.rows if row):
        stretches = itertools.groupby(frames, lambda frame, row=row: row in frame.rows)
        changes = [(next(stretch).seconds / total, int(shown)) for shown, stretch in stretches]
        times = ";".join(f"{moment:.4f}" for moment, _ in changes)
        values = ";".join(str(shown) for _, shown in changes)
        elements.append(
            f'<g opacity="{changes[-1][1]}">{row}<animate attributeName="opacity" calcMode="discrete" '
            f'dur="{total:.1f}s" repeatCount="indefinite" keyTimes="{times}" values="{values}"/></g>'
        )
    width = round(COLUMNS * CELL_WIDTH) + 2 * MARGIN
    height = max(len(frame.rows) for frame in frames) * CELL_HEIGHT + 2 * MARGIN
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-size="14" '
        'font-family="ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace">'
    )
    return "\n".join(
        [head, '<rect width="100%" height="100%" rx="8" fill="#181a20"/>', *elements, "</svg>\n"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Make the README's picture from a real run.")
    parser.add_argument("url", help="the base URL of a running model")
    parser.add_argument("model")
    parser.add_argument("options", nargs="*", default=OPTIONS, help="options for `toolrun once`, after --")
    parser.add_argument("--prompt", default=PROMPT)
    parser.add_argument("--output", type=Path, default=ROOT / "docs/live-view.svg")
    given = parser.parse_intermixed_args()
    settings = {"TOOLRUN_BASE_URL": given.url, "TOOLRUN_MODEL": given.model, "TOOLRUN_TOOLS": "tools.d"}
    env = {**os.environ, **settings, "TERM": "xterm-256color", "NO_COLOR": ""}
    given.output.write_text(animate(record(["once", *given.options, given.prompt], env)), encoding="utf-8")
    print(f"wrote {given.output}")


if __name__ == "__main__":
    main()
