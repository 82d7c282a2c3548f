"""Printing a run's events and its outcome, in the form that the options ask for."""

import json

from toolrun.cli.options import CliOptions
from toolrun.cli.output import print_json, print_line, print_text, report_failure
from toolrun.core.errors import ApprovalNeeded, ExitCode
from toolrun.core.events import Event, Finished
from toolrun.core.spelling import option
from toolrun.ui import jsonl
from toolrun.ui.view import View


def print_event(event: Event) -> None:
    if line := jsonl.line(event):
        print_line(line, concludes=isinstance(event, Finished))


def print_outcome(finished: Finished, options: CliOptions, view: View) -> None:
    if finished.error:
        report_failure(finished.error, _hint(finished))
    if options.json:
        print_json(jsonl.document(finished))
    else:
        print_answer(finished, options, view)


def print_answer(finished: Finished, options: CliOptions, view: View) -> None:
    if finished.exit_code <= ExitCode.FAULTS and not (options.json or options.events or view.showed_answer):
        print_text(
            json.dumps(finished.answer, ensure_ascii=False) if finished.has_schema else finished.answer
        )


def _hint(finished: Finished) -> str | None:
    if not (isinstance(held := finished.failure, ApprovalNeeded) and finished.session):
        return finished.hint
    resume = f"-n --resume {finished.session}"
    if not held.call_id:
        return f"{held.hint}; to go on from here, put {resume} in place of the prompt"
    one = f"{resume} {option('approve_call', held.call_id)}"
    return f"to run just this call, put {one} in place of the prompt\nhint: for all such calls, {held.hint}"
