"""The manual shows what validate really prints. `UPDATE_DOCS=1` rewrites it."""

import os
import re
from pathlib import Path

from toolrun.lint import formats, validate
from toolrun.lint.rule import SUMMARIES

DOCS = Path(__file__).parents[2] / "docs"
RULE = re.compile(r"^#### (\S+)\n\n.*\n(?:\n```yaml\n([^`]*)```\n\n```text\n(?s:.*?)^```\n)?", re.MULTILINE)


def describe(section):
    rule, example = section.groups()
    text = f"#### {rule}\n\n{SUMMARIES[rule]}\n"
    if not example:
        return text
    Path("example.yaml").write_text(example)
    targets = re.findall(r"--target (\w+)", example) or ["openai"]
    report = validate(["example.yaml"], targets, {"no-description"} - {rule})
    assert {found.rule for found in report.diagnostics} == {rule}
    return f"{text}\n```yaml\n{example}```\n\n```text\n{formats.as_text(report)}```\n"


def test_the_rule_reference_is_complete_and_current(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = DOCS / "validation.md"

    current = RULE.sub(describe, page.read_text())

    if os.environ.get("UPDATE_DOCS"):
        page.write_text(current)
    assert page.read_text() == current
    assert sorted(rule for rule, _ in RULE.findall(current)) == sorted(SUMMARIES)


def test_every_example_of_a_tool_file_passes(tmp_path):
    examples = re.findall(r"```yaml\n(.*?)```", (DOCS / "tool-files.md").read_text(), re.DOTALL)
    examples += re.findall(
        r"```yaml\n(# toolrun: ignore no-.*?)```", (DOCS / "validation.md").read_text(), re.DOTALL
    )
    (tmp_path / "all.yaml").write_text("---\n".join(examples[:-1]))
    (tmp_path / "ignoring.yaml").write_text(examples[-1])

    report = validate([str(tmp_path)], ["openai", "anthropic"])

    assert (report.tools, report.diagnostics) == (7, [])
