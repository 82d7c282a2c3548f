"""A download's progress: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import filesize, progress
from rich.console import Console

from toolrun.ui.terminal import can_redraw

_LINE_INTERVAL = 10  # seconds


@contextmanager
def showing_download(what: str, size: int, log: Callable[[str], None]) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the bytes so far. `size` is 0 if it is not known."""
    log(f"downloading {what}" + (f" ({filesize.decimal(size)})" if size else ""))
    if not can_redraw():
        yield _lines(size, log)
        return
    columns = progress.DownloadColumn(), progress.TransferSpeedColumn(), progress.TimeRemainingColumn()
    console = Console(stderr=True)
    with progress.Progress(
        progress.BarColumn(20), *columns, console=console, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=size or None)
        yield lambda done: bar.update(task, completed=done)


def _lines(size: int, log: Callable[[str], None]) -> Callable[[int], None]:
    last = time.monotonic()

    def show(done: int) -> None:
        nonlocal last
        if time.monotonic() - last > _LINE_INTERVAL:
            last = time.monotonic()
            log(f"  {filesize.decimal(done)}" + (f", {done / size:.0%}" if size else ""))

    return show
