"""Many prompts at once, each in a conversation of its own."""

from collections.abc import Callable, Iterator, Sequence

from toolrun.core.errors import ToolrunError
from toolrun.core.events import Finished, Listener
from toolrun.core.messages import Attachment
from toolrun.core.spelling import option
from toolrun.tools.run_context import Limits, RunContext
from toolrun.workflows.batch.jobs import RowJob
from toolrun.workflows.batch.output import BatchOutput
from toolrun.workflows.batch.plan import Plan
from toolrun.workflows.pool import work_through


class _RowLimits(Limits):
    def spelt(self, name: str) -> str:
        return option(f"row_{name}")


def run_batch(
    plan: Plan,
    output: BatchOutput,
    parent: RunContext,
    attached: Sequence[str | Attachment],
    listener: Listener,
    done: Callable[[RowJob, Finished], None],
    at_once: int,
    row_timeout: float | None,
) -> ToolrunError | None:
    """Returns the budget's error, if that kept rows from starting or could not be measured."""
    over_budget: ToolrunError | None = None

    def affordable() -> Iterator[RowJob]:
        nonlocal over_budget
        jobs = plan.jobs(output)
        for _ in plan.to_run:
            try:
                parent.check_budget()
            except ToolrunError as error:
                over_budget = error
                return
            yield next(jobs)

    def work(job: RowJob) -> tuple[RowJob, Finished]:
        with run.child(_RowLimits(row_timeout)) as row_run:
            row_run.finishes = True  # cut off, it would repeat its effects in the rerun
            return job, job.run(attached, row_run, listener)

    with parent.child() as run:
        try:
            work_through(affordable(), work, lambda outcome: done(*outcome), min(at_once, len(plan.to_run)))
        finally:
            run.cancel.cancel()  # a row whose result would be dropped must not send or run any more
    return over_budget or parent.unmeasured_budget()
