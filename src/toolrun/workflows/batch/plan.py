"""Which rows of a batch are to run. Every row is checked, so that nothing is sent for a faulty input."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from toolrun.core.errors import UsageError
from toolrun.core.messages import JsonObject
from toolrun.core.spelling import option
from toolrun.core.words import count
from toolrun.workflows.batch.input import BatchInput
from toolrun.workflows.batch.jobs import RowJob, RowJobs
from toolrun.workflows.batch.origin import OF_A_ROW, OF_PROMPT, Origins
from toolrun.workflows.batch.output import BatchOutput
from toolrun.workflows.batch.record import BadRow, Record, Unreadable, folded
from toolrun.workflows.batch.rows import RowReader

_MAX_REPORTED = 20

OnChange = Literal["redo", "keep"]


class Shard(NamedTuple):
    number: int = 1  # from 1
    total: int = 1


class Plan:
    def __init__(
        self, source: BatchInput, reader: RowReader, jobs: RowJobs, origins: Origins, shard: Shard
    ) -> None:
        self.source, self.origins = source, origins
        self._reader, self._jobs, self._shard = reader, jobs, shard
        self.to_run: set[str] = set()
        self.skipped = 0
        self._changed_in_place: dict[str, list[str]] = {}  # what has changed for each kept row with no id
        # Both are in order, and cover the whole input, so that every shard has the same.
        self.field_names: dict[str, None] = {}
        self.answer_names: dict[str, None] = {}  # the properties of the output schemas

    def make(self, output: BatchOutput, on_change: OnChange | None) -> None:
        """Raises UsageError."""
        changed: dict[str, list[str]] = {}  # the ids of finished rows, by what has changed
        for job in self._checked_jobs():
            stored = output.origin_of(row_id := str(job.row.id))
            changes = self.origins.changes(job, stored) if stored else []
            for what in () if on_change else changes:
                changed.setdefault(what, []).append(row_id)
            if not stored or (changes and on_change == "redo"):
                self.to_run.add(row_id)
            else:
                self.skipped += 1
                if job.row.is_numbered and OF_A_ROW.intersection(changes):
                    self._changed_in_place[row_id] = changes
        self._jobs.check()
        if changed:
            lines = [f"{what}, for {_some(ids)}" for what, ids in changed.items()]
            raise UsageError(
                "\n  ".join(
                    ["nothing was sent, because this has changed since the results were made:", *lines]
                ),
                "--changed redo runs those rows again, --changed keep skips them, and a new -o keeps both",
            )

    def records(self) -> Iterator[tuple[str, Record]]:
        """The shard's rows with their ids, in the input's order."""
        records = self.source.records(self._reader.wanted)
        for record in islice(records, self._shard.number - 1, None, self._shard.total):
            yield str(self._reader.id_of(record)[0]), record

    def jobs(self, output: BatchOutput) -> Iterator[RowJob]:
        """Rows that failed before come last, so that they cannot use up the budget of every rerun."""
        failed = output.failed & self.to_run
        yield from self._jobs_of(self.to_run - failed)
        output.drop(failed)
        yield from self._jobs_of(failed)

    def is_result_of(self, result: JsonObject, record: Record) -> bool:
        """False if the row only has the number of the one that got this result, as after an insertion."""
        if not (changes := self._changed_in_place.get(str(result["id"]))):
            return True
        row, has_binds = self._job(record).row, "bind" in map(folded, self.field_names)
        has_new_prompt = bool(OF_PROMPT.intersection(changes))
        if (row.has_prompt and has_new_prompt) or (has_binds and "the binds" in changes):
            return False
        return not (has_new_prompt or row.arguments) or _filled(result.get("input", {})) == _filled(row.input)

    def _jobs_of(self, ids: set[str]) -> Iterator[RowJob]:
        return (self._job(record) for row_id, record in (self.records() if ids else ()) if row_id in ids)

    def _job(self, record: Record) -> RowJob:
        table = self.source.table
        return self._jobs.of(self._reader.read(record, table.separator if table else None))

    def _checked_jobs(self) -> Iterator[RowJob]:
        """The shard's jobs. At the end, raises UsageError if any row of the input has a fault."""
        faults, places = _Faults(self.source.path), dict[str, int | str]()
        try:
            for position, record in enumerate(self.source.records(self._reader.wanted)):
                try:
                    job = self._job(record)
                    if (first := places.setdefault(str(job.row.id), record.place)) != record.place:
                        raise BadRow(_used_before(job.row.id, first))
                except (BadRow, UsageError) as fault:
                    faults.add(record.place, str(fault))
                    continue
                self._note_names(record, job)
                if position % self._shard.total == self._shard.number - 1:
                    yield job
        except Unreadable as fault:
            faults.add(fault.place, str(fault))
        faults.raise_any()
        if not places:
            raise UsageError(f"nothing was sent, because {self.source.path} holds no prompt")

    def _note_names(self, record: Record, job: RowJob) -> None:
        self.field_names.update(dict.fromkeys(record.fields))
        if schema := job.options.output_schema:
            self.answer_names.update(dict.fromkeys(schema.schema.get("properties", ())))


class _Faults:
    """What is wrong with an input. A fault that many rows share is told once."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._first: dict[str, int | str] = {}
        self._counts = Counter[str]()

    def add(self, place: int | str, message: str) -> None:
        self._first.setdefault(message, place)
        self._counts[message] += 1
        if len(self._first) == _MAX_REPORTED:
            self.raise_any()

    def raise_any(self) -> None:
        lines = []
        for message, place in self._first.items():
            others = self._counts[message] - 1
            also = f" (and {count(others, 'more row')})" if others else ""
            lines.append(f"{self._path}:{place}{also}: {message}")
        if lines:
            raise UsageError("\n  ".join([f"nothing was sent, because {self._path} has faults:", *lines]))


def _filled(fields: JsonObject) -> list[tuple[int, object]]:
    """The values with their positions, whatever their columns are called."""
    return [(at, value) for at, value in enumerate(fields.values()) if value not in (None, "")]


def _used_before(row_id: str | int, place: int | str) -> str:
    where = f"on line {place}" if isinstance(place, int) else f"by {place}"
    return f'the id "{row_id}" is already used {where}; {option("id")} names another field'


def _some(ids: list[str]) -> str:
    listed = ", ".join(row_id[:40] for row_id in ids[:5])
    return f"id {listed}" if len(ids) == 1 else f"{len(ids):,} ids: {listed}" + (", …" if ids[5:] else "")
