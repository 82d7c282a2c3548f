"""Many prompts at once, each in a conversation of its own."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from toolrun.agent.context.kept import Kept
from toolrun.agent.history import History
from toolrun.agent.runner import Runner
from toolrun.core.attachments import compose
from toolrun.core.errors import UsageError
from toolrun.core.events import Finished, Listener
from toolrun.core.messages import Attachment, Message
from toolrun.core.spelling import option
from toolrun.tools.run import RunContext
from toolrun.tools.toolbox import Toolbox
from toolrun.workflows.batch.input import BadRow, BatchInput, Row
from toolrun.workflows.batch.origin import Origins
from toolrun.workflows.batch.output import BatchOutput
from toolrun.workflows.pool import work_through

_MAX_REPORTED = 20

OnChange = Literal["redo", "keep"]


class Shard(NamedTuple):
    number: int = 1  # from 1
    total: int = 1


class Batch:
    """The plan of one batch. Making it checks every row, so that nothing is sent for a faulty input."""

    def __init__(
        self,
        pattern: Runner,
        source: BatchInput,
        output: BatchOutput,
        origins: Origins,
        shard: Shard,
        on_change: OnChange | None,
    ) -> None:
        self._pattern, self._source, self._output, self._origins = pattern, source, output, origins
        self._on_change = on_change
        self.to_run: set[str] = set()
        self.skipped = 0
        self._changed: dict[str, list[str]] = {}  # the ids of finished rows, by what has changed
        faults = []
        for fault in self._plan(shard):
            faults.append(fault)
            if len(faults) == _MAX_REPORTED:
                break
        if faults:
            raise UsageError("\n  ".join([f"nothing was sent, because {source.path} has faults:", *faults]))
        if self._changed:
            lines = [f"{what}, for {_some(ids)}" for what, ids in self._changed.items()]
            raise UsageError(
                "\n  ".join(
                    ["nothing was sent, because this has changed since the results were made:", *lines]
                ),
                "--changed redo runs those rows again, --changed keep skips them, and a new -o keeps both",
            )

    def run(
        self,
        parent: RunContext,
        attached: Sequence[str | Attachment],
        listener: Listener,
        done: Callable[[Row, Finished], None],
        jobs: int,
    ) -> None:
        def work(row: Row) -> tuple[Row, Finished]:
            history = History(kept=Kept(may_spill=True))
            runner = Runner(self._pattern.model, self._toolbox(row), self._pattern.options, history)
            return row, runner.run(
                compose([row.prompt, *attached]) or Message("user", row.prompt), run, listener
            )

        self._output.start(self.to_run)
        rows = (row for row in self._source.rows() if str(row.id) in self.to_run)
        with parent.child() as run:
            try:
                work_through(rows, work, lambda outcome: done(*outcome), min(jobs, len(self.to_run)))
            finally:
                run.cancel.cancel()  # a row whose result would be dropped must not send or run any more

    def _plan(self, shard: Shard) -> Iterator[str]:
        lines_by_id: dict[str, int] = {}
        position = -1
        for position, (number, line) in enumerate(self._source.lines()):
            try:
                row = self._source.row(number, line)
                if (first := lines_by_id.setdefault(row_id := str(row.id), number)) != number:
                    raise BadRow(f'the id "{row_id}" is already used on line {first}')
                self._toolbox(row)
            except (BadRow, UsageError) as fault:
                yield f"{self._source.path}:{number}: {fault}"
                continue
            if position % shard.total == shard.number - 1:
                if self._needs_run(row):
                    self.to_run.add(row_id)
                else:
                    self.skipped += 1
        if position < 0:
            yield "it holds no prompt"

    def _needs_run(self, row: Row) -> bool:
        if not (stored := self._output.origin_of(str(row.id))):
            return True
        changes = self._origins.changes(row, stored)
        for what in () if self._on_change else changes:
            self._changed.setdefault(what, []).append(str(row.id))
        return bool(changes) and self._on_change == "redo"

    def _toolbox(self, row: Row) -> Toolbox:
        toolbox = self._pattern.toolbox
        if not row.bind:
            return toolbox
        if name := min(row.bind.keys() & toolbox.bind.keys(), default=None):
            raise BadRow(f'"{name}" is already bound by {option("bind")}')
        toolbox = toolbox.narrowed(toolbox.only, row.bind)
        toolbox.require_parameters(row.bind)
        return toolbox


def _some(ids: list[str]) -> str:
    listed = ", ".join(row_id[:40] for row_id in ids[:5])
    return f"id {listed}" if len(ids) == 1 else f"{len(ids):,} ids: {listed}" + (", …" if ids[5:] else "")
