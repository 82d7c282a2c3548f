"""Whether what happened is what a test's `expect:` says."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from toolrun.core.json_text import is_json
from toolrun.core.messages import JsonObject
from toolrun.core.names import matches
from toolrun.core.placeholders import as_text
from toolrun.core.words import count, dollars
from toolrun.schema import patterns
from toolrun.schema.check_time import TooSlow, limited
from toolrun.workflows.dry_run import DryRun
from toolrun.workflows.testing.agent_run import AgentRun

_SHOWN = 600  # characters


def result_mismatch(expect: JsonObject, text: str, is_error: bool) -> tuple[str, str] | None:
    """What was expected and what happened, if they differ."""
    unmet = list(_unmet(expect, text, is_error))
    return (" and ".join(unmet), f"{'the error ' * is_error}{_shown(text)}") if unmet else None


def _unmet(expect: JsonObject, text: str, is_error: bool) -> Iterator[str]:
    error = expect.get("error", False)
    if isinstance(error, str):
        if not (is_error and error in text):
            yield f"an error that holds {_shown(error)}"
    elif error != is_error:
        yield "an error" if error else "no error"
    parts = expect.get("contains", [])
    for part in [parts] if isinstance(parts, str) else parts:
        if part not in text:
            yield f"a result that holds {_shown(part)}"
    if "matches" in expect:
        yield from _unmatched(expect["matches"], text)
    if "equals" in expect and not _equals(expect["equals"], text):
        yield f"exactly {_shown(expect['equals'])}"


def _unmatched(pattern: str, text: str) -> Iterator[str]:
    wanted = f"a result that matches /{pattern}/"
    if problem := patterns.python_problem(pattern):
        yield f"{wanted}, which is no regular expression ({problem})"
        return
    try:
        with limited((pattern, text)):
            found = patterns.python_matches(pattern, text)
    except TooSlow as error:
        found, wanted = False, f"{wanted}, but {error}"
    if not found:
        yield wanted


def _equals(expected: Any, text: str) -> bool:
    if isinstance(expected, str):
        return expected.rstrip("\n") == text.rstrip("\n")  # `echo` and YAML's | each add one
    try:
        return _same(expected, json.loads(text), subset=False)
    except ValueError:
        return False


def run_mismatch(expect: JsonObject, outcome: AgentRun) -> tuple[str, str] | None:
    finished, called = outcome.finished, outcome.called
    if name := outcome.unprovided:
        return f'no call to {name}, which has effects and no result under "given"', f"a call to {name}"
    answer = finished.error or as_text(finished.answer)
    unmet = [*_unmet(expect, answer, bool(finished.error)), *_unmet_by_run(expect, outcome)]
    cost = "" if finished.usage.cost is None else f" and {dollars(finished.usage.cost)}"
    course = f"after {count(finished.turn, 'turn')}{cost}, with calls to {', '.join(called) or 'nothing'}"
    if refused := Counter(called) - Counter(outcome.ran):
        course += f" (refused: {', '.join(refused)})"
    got = f"{'the error ' * bool(finished.error)}{_shown(answer)} {course}"
    return (" and ".join(unmet), got) if unmet else None


def _unmet_by_run(expect: JsonObject, outcome: AgentRun) -> Iterator[str]:
    finished, remaining = outcome.finished, iter(outcome.ran)
    if not all(any(matches(name, [wanted]) for name in remaining) for wanted in expect.get("calls", ())):
        names = ", ".join(expect["calls"])
        yield f"calls to {names}, in that order" if expect["calls"][1:] else f"a call to {names}"
    for name in expect.get("not_called", ()):
        if any(matches(called, [name]) for called in outcome.called):
            yield f"no call to {name}"
    if "json" in expect and not _same(expect["json"], _as_value(finished.answer), subset=True):
        yield f"JSON that holds {_shown(expect['json'])}"
    if finished.turn > expect.get("max_turns", finished.turn):
        yield f"at most {count(int(expect['max_turns']), 'turn')}"
    if "max_cost" in expect and (finished.usage.cost is None or finished.usage.cost > expect["max_cost"]):
        yield f"a {'known ' * (finished.usage.cost is None)}cost of at most {dollars(expect['max_cost'])}"


def _as_value(answer: Any) -> Any:
    text = re.sub(r"\A\s*```\w*\n|```\s*\Z", "", answer) if isinstance(answer, str) else ""
    return json.loads(text) if is_json(text) else answer


def choice_mismatch(expect: JsonObject, name: str, outcome: DryRun) -> tuple[str, str] | None:
    own = [call for call in outcome.calls if call.name == name]
    if expect.get("called") is False:
        wanted, passed = f"no call to {name}", not (own or outcome.failure)
    else:
        wanted = f"a call to {name}" + (f" with {_shown(expect['args'])}" if "args" in expect else "")
        passed = any(
            call.status == "ok" and _same(expect.get("args", {}), call.arguments, subset=True) for call in own
        )
    return None if passed else (wanted, _account(outcome))


def _account(outcome: DryRun) -> str:
    calls = [
        f"a call to {call.name} with {_shown(call.arguments)}"
        + (f" ({call.result})" if call.status != "ok" else "")
        for call in outcome.calls
    ]
    if calls or not outcome.failure:
        return "; ".join(calls) or f"no call, and the answer {_shown(outcome.text)}"
    return outcome.failure.message


def _same(expected: Any, actual: Any, subset: bool) -> bool:
    if isinstance(expected, dict) and isinstance(actual, dict):
        has_keys = expected.keys() <= actual.keys() if subset else expected.keys() == actual.keys()
        return has_keys and all(_same(value, actual[name], subset) for name, value in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(
            _same(*pair, subset) for pair in zip(expected, actual, strict=True)
        )
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN else f"{text[: _SHOWN // 2]} … {text[-_SHOWN // 2 :]}"
