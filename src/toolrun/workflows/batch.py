"""Many prompts at once, each in a conversation of its own."""

import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

from toolrun.agent import Agent, Listener
from toolrun.errors import Incomplete, UsageError
from toolrun.events import Event, Finished
from toolrun.history import History
from toolrun.messages import Message
from toolrun.tools.toolbox import Toolbox
from toolrun.workflows.batch_input import BadRow, BatchInput, Row
from toolrun.workflows.batch_output import BatchOutput
from toolrun.workflows.pool import work_through

_MAX_REPORTED = 20


class Shard(NamedTuple):
    number: int = 1  # from 1
    total: int = 1


class Batch:
    """Making one checks every row, so that nothing is sent for a faulty input. `agent` is the pattern."""

    def __init__(self, agent: Agent, source: BatchInput, output: BatchOutput, shard: Shard) -> None:
        self._agent, self._source, self._output = agent, source, output
        self.to_run: set[str] = set()
        self.skipped = 0
        self.changed: list[str] = []  # skipped ids whose prompt is no longer the one that was answered
        faults = []
        for fault in self._plan(shard):
            faults.append(fault)
            if len(faults) == _MAX_REPORTED:
                break
        if faults:
            raise UsageError("\n  ".join([f"nothing was sent, because {source.path} has faults:", *faults]))

    def run(
        self,
        compose: Callable[[str], Message],
        listener: Listener,
        done: Callable[[Row, Finished], None],
        jobs: int,
    ) -> None:
        over = threading.Event()

        def listen(event: Event) -> None:
            if over.is_set():  # its result would be dropped, so it must not send or run any more
                raise Incomplete("the batch has stopped")
            listener(event)

        def work(row: Row) -> tuple[Row, Finished]:
            pattern = self._agent
            agent = Agent(pattern.model, self._toolbox(row), History(), pattern.approvals, pattern.rules)
            return row, agent.run(compose(row.prompt), listen)

        self._output.start(self.to_run)
        rows = (row for row in self._source.rows() if str(row.id) in self.to_run)
        try:
            work_through(rows, work, lambda outcome: done(*outcome), min(jobs, len(self.to_run)))
        finally:
            over.set()

    def _plan(self, shard: Shard) -> Iterator[str]:
        lines_by_id: dict[str, int] = {}
        position = -1
        for position, (number, line) in enumerate(self._source.lines()):
            try:
                row = self._source.row(number, line)
                if (first := lines_by_id.setdefault(row_id := str(row.id), number)) != number:
                    raise BadRow(f'the id "{row_id}" is already used on line {first}')
                if (stale := self._output.is_stale(row)) and row.given_id is None:
                    raise BadRow(
                        "the output has a result for another prompt on this line; name a new -o, or use ids"
                    )
                self._toolbox(row)
            except (BadRow, UsageError) as fault:
                yield f"{self._source.path}:{number}: {fault}"
                continue
            if position % shard.total == shard.number - 1:
                if row_id in self._output.succeeded:
                    self.skipped += 1
                    self.changed += [row_id] if stale else []
                else:
                    self.to_run.add(row_id)
        if position < 0:
            yield "it holds no prompt"

    def _toolbox(self, row: Row) -> Toolbox:
        toolbox = self._agent.toolbox
        if not row.bind:
            return toolbox
        if name := min(row.bind.keys() & toolbox.bind.keys(), default=None):
            raise BadRow(f'"{name}" is already bound by --bind')
        toolbox = toolbox.narrowed(toolbox.only, row.bind)
        toolbox.require_parameters(row.bind)
        return toolbox
