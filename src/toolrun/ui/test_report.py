"""The outcome of `toolrun test`, as text, as JSON and as JUnit XML."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce

from toolrun.core.messages import JsonObject, Usage
from toolrun.core.words import count, dollars
from toolrun.ui.summary import shorten, tokens
from toolrun.ui.table import aligned
from toolrun.ui.text import visible
from toolrun.workflows.testing.tester import ModelUnderTest, Verdict

_SHOWN_FAILURES = 3
_MEASURES = ("turns", "input tokens", "output tokens", "cost", "seconds")


class TestReport:
    def __init__(self, verdicts: Sequence[Verdict], min_pass: float, skipped: int) -> None:
        self._verdicts, self._min_pass, self._skipped = verdicts, min_pass, skipped
        self.failed = sum(not verdict.passed(min_pass) for verdict in verdicts)
        self._columns: dict[ModelUnderTest, list[Verdict]] = {}
        for verdict in verdicts:
            if verdict.tested_model:
                self._columns.setdefault(verdict.tested_model, []).append(verdict)

    def text(self, quiet: bool) -> str:
        compared = len(self._columns) > 1
        lines = []
        for verdict in self._verdicts:
            passed = verdict.passed(self._min_pass)
            if not passed or not (quiet or (compared and verdict.tested_model)):
                rate = f" ({verdict.passes}/{verdict.runs})" if verdict.runs > 1 else ""
                lines.append(f"{'ok  ' if passed else 'FAIL'} {shorten(self._title(verdict), 140)}{rate}")
            if not passed:
                lines += (f"     {line}" for line in _explanation(verdict))
        lines += ["", *self._table()] if compared else []
        totals = f"{len(self._verdicts) - self.failed} passed, {self.failed} failed"
        skipped = f"{count(self._skipped, 'prompt test')} left for --prompts" if self._skipped else ""
        return "\n".join(
            [*lines, "", "; ".join(filter(None, [totals, skipped, tokens(_usage(self._verdicts))]))]
        ).lstrip("\n")

    def document(self) -> JsonObject:
        tests = [
            {
                "tool": verdict.case.tool.name,
                "path": verdict.case.tool.path,
                "line": verdict.case.test.line,
                "args": verdict.case.test.args,
                "prompt": verdict.case.test.prompt,
                "model": verdict.tested_model and verdict.tested_model.label,
                "tool_count": verdict.tested_model and verdict.tested_model.tool_count,
                "passed": verdict.passed(self._min_pass),
                "runs": verdict.runs,
                "passes": verdict.passes,
                "failures": [{"expected": expected, "got": got} for expected, got in verdict.failures],
                "turns": verdict.turns,
                "seconds": round(verdict.seconds, 3),
                "usage": verdict.usage._asdict(),
            }
            for verdict in self._verdicts
        ]
        totals = {"passed": len(tests) - self.failed, "failed": self.failed, "skipped": self._skipped}
        return {"tests": tests, **totals, "exit_code": int(self.failed > 0)}

    def junit(self) -> bytes:
        from xml.etree.ElementTree import Element, SubElement, indent, tostring

        totals = {"tests": str(len(self._verdicts)), "failures": str(self.failed), "errors": "0"}
        root = Element("testsuites", totals)
        suite = SubElement(root, "testsuite", totals, name="toolrun")
        for verdict in self._verdicts:
            tool = verdict.case.tool
            names = {
                "classname": tool.name,
                "name": visible(self._title(verdict)[:500]),
                "file": visible(tool.path),
            }
            case = SubElement(
                suite, "testcase", names, line=str(verdict.case.test.line), time=f"{verdict.seconds:.3f}"
            )
            if not verdict.passed(self._min_pass):
                failure = SubElement(case, "failure", message=visible(f"expected {verdict.failures[0][0]}"))
                failure.text = "\n".join(_explanation(verdict))
        indent(root)
        document: bytes = tostring(root, "utf-8", xml_declaration=True)
        return document

    def _title(self, verdict: Verdict) -> str:
        if verdict.tested_model and len(self._columns) > 1:
            return f"[{_heading(verdict.tested_model)}] {verdict.case.name}"
        return verdict.case.name

    def _table(self) -> list[str]:
        names = [shorten(verdict.case.name, 50) for verdict in next(iter(self._columns.values()))]
        columns = [["", *names, "pass rate", *(f"{each} a run" for each in _MEASURES)]]
        for tested_model, verdicts in self._columns.items():
            runs, usage = sum(verdict.runs for verdict in verdicts), _usage(verdicts)
            columns.append(
                [
                    shorten(_heading(tested_model)),
                    *(f"{verdict.passes}/{verdict.runs}" for verdict in verdicts),
                    f"{sum(verdict.passes for verdict in verdicts) / runs:.0%}",
                    f"{sum(verdict.turns for verdict in verdicts) / runs:.1f}",
                    *("?" if used is None else f"{used / runs:,.0f}" for used in usage[:2]),
                    "?" if usage.cost is None else dollars(usage.cost / runs),
                    f"{sum(verdict.seconds for verdict in verdicts) / runs:.2f}",
                ]
            )
        return aligned(list(zip(*columns, strict=True)), to_the_right=range(1, len(columns)))


def _heading(tested_model: ModelUnderTest) -> str:
    return tested_model.label + (
        f", {count(tested_model.tool_count, 'tool')}" if tested_model.tool_count else ""
    )


def _explanation(verdict: Verdict) -> Iterator[str]:
    yield f"at:       {visible(verdict.case.location)}"
    yield f"expected: {visible(verdict.failures[0][0])}"
    for got, times in Counter(got for _, got in verdict.failures).most_common(_SHOWN_FAILURES):
        yield f"got:      {visible(got)}" + (f" (in {times} runs)" if times > 1 else "")


def _usage(verdicts: Sequence[Verdict]) -> Usage:
    return reduce(Usage.plus, (verdict.usage for verdict in verdicts), Usage())
