"""Progress through many runs: a bar on a terminal, and a line now and then in a log."""

import math
import time
from typing import TYPE_CHECKING, Self

from toolrun.core.events import Event, Notice, Retry
from toolrun.core.messages import Usage
from toolrun.core.words import dollars
from toolrun.ui.summary import retrying, tokens
from toolrun.ui.terminal import can_redraw
from toolrun.ui.text import clean
from toolrun.ui.view import View

if TYPE_CHECKING:
    from rich.progress import Progress

_LINE_INTERVAL = 10  # seconds


class Meter(View):
    def __init__(self, total: int, quiet: bool) -> None:
        self.done = self.failed = 0
        self.usage = Usage()
        self._total, self._quiet = total, quiet
        self._started = self._last_line = time.monotonic()
        self._bar = _bar(total) if can_redraw() and total and not quiet else None

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            super().__call__(event)
        elif isinstance(event, Retry) and event.resent and not self._quiet:
            self.log(retrying(event))

    def advance(self, passed: bool, usage: Usage) -> None:
        self.done += 1
        self.failed += not passed
        self.usage = self.usage.plus(usage)
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self.done, description=self._status())
        elif not self._quiet and time.monotonic() - self._last_line > _LINE_INTERVAL:
            self._last_line = time.monotonic()
            self.log(f"{self.done:,} of {self._total:,} done; {self._status()}")

    def log(self, text: str) -> None:
        if self._bar:
            self._bar.console.print(clean(text), markup=False, highlight=False, emoji=False, soft_wrap=True)
        else:
            super().log(text)

    def _status(self) -> str:
        """The most wanted comes first, since a narrow terminal cuts the end."""
        left = (time.monotonic() - self._started) / self.done * (self._total - self.done)
        cost = "" if self.usage.cost is None else dollars(self.usage.cost)
        parts = [
            f"{_roughly(left)} left",
            cost,
            f"{self.failed:,} failed",
            tokens(self.usage._replace(cost=None)),
        ]
        return "; ".join(filter(None, parts))


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _bar(total: int) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
    from rich.table import Column

    columns = (
        BarColumn(16),
        MofNCompleteColumn(),
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)),
    )
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False, expand=True)
    bar.add_task("", total=total)
    return bar
