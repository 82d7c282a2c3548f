import json
import os
import resource
import sys

import pytest

FAULTY = """
description: List a folder.
parameters:
  properties:
    folders: {type: array, description: Where to look.}
    depth: {type: integer}
handler:
  shell: ls
  timout: 3
"""


def test_sound_files_pass_with_nothing_on_stdout(toolrun):
    toolrun.tool("now", "date")

    run = toolrun("validate", code=0)

    assert (run.stdout, run.stderr) == ("", "Checked 1 tool in 1 file: no problems.\n")


def test_one_run_reports_every_fault_of_every_file_in_order(toolrun):
    toolrun.write("tools.d/a.yaml", FAULTY)
    toolrun.write("tools.d/b.yaml", "name: [")

    run = toolrun("validate", code=1)

    headings = [line for line in run.stdout.splitlines() if line.startswith("tools.d")]
    assert [(line.split(" ")[0], line.split(" ")[-1]) for line in headings] == [
        ("tools.d/a.yaml:4:21:", "[array-items]"),
        ("tools.d/a.yaml:5:5:", "[no-description]"),
        ("tools.d/a.yaml:8:3:", "[unknown-key]"),
        ("tools.d/b.yaml:1:8:", "[yaml-syntax]"),
    ]
    assert "  8 |   timout: 3\n    |   ^~~~~~\n" in run.stdout
    assert "3 errors and 1 warning" in run.stderr


def test_the_machine_formats_carry_the_same_findings(toolrun):
    toolrun.write("my tools/a,b%.yaml", "name: a" + FAULTY)

    as_json = toolrun("validate", "my tools", "--json", code=1).json
    github = toolrun("validate", "my tools", "--format", "github", code=1).stdout.splitlines()
    [sarif] = toolrun("validate", toolrun.cwd / "my tools", "--format", "sarif", code=1).json["runs"]

    assert (as_json["errors"], as_json["warnings"], as_json["tools"]) == (2, 1, 1)
    assert [found["rule"] for found in as_json["diagnostics"]] == [
        each["ruleId"] for each in sarif["results"]
    ]
    assert len(github) == 3
    assert github[2].startswith(
        "::error file=my tools/a%2Cb%25.yaml,line=9,col=3,endColumn=9,title=unknown-key::"
    )
    last = sarif["results"][2]
    assert sarif["tool"]["driver"]["rules"][last["ruleIndex"]]["id"] == "unknown-key"
    assert last["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20tools/a%2Cb%25.yaml"},
        "region": {"startLine": 9, "startColumn": 3, "endColumn": 9},
    }


@pytest.mark.parametrize("format_", ["text", "github"])
def test_text_from_a_file_cannot_act_on_a_terminal_or_a_ci_runner(toolrun, format_):
    toolrun.write("tools.d/x\n::stop-commands::\x1b[2J.yaml", '"k\\n::add-mask::\\e[2J": 1\n')

    run = toolrun("validate", "--format", format_, code=1)

    assert "\x1b" not in run.stdout
    assert not any(line.startswith(("::stop", "::add")) for line in run.stdout.splitlines())


def test_warnings_fail_only_when_asked_and_can_be_ignored(toolrun):
    toolrun.write("tools.d/now.yaml", "handler: {shell: date}")

    toolrun("validate", code=0)
    toolrun("validate", "--fail-on", "warning", code=1)
    toolrun("validate", "--fail-on", "warning", "--ignore", "no-description", code=0)
    assert '"no-description"' in toolrun("validate", "--ignore", "no-descripton", code=2).stderr


def test_targets_add_up(toolrun):
    toolrun.tool("find", "date", {"$top": {"type": "array", "description": "x"}})

    run = toolrun("validate", "--json", "--target", "anthropic", "--target", "openai", code=1)

    assert [found["rule"] for found in run.json["diagnostics"]] == ["property-name", "array-items"]
    assert run.json["errors"] == 2


def test_finding_no_tool_files_is_wrong_usage(toolrun):
    toolrun.write("empty/notes.txt", "")

    assert "no tool files" in toolrun("validate", code=2).stderr
    assert "no tool files in empty" in toolrun("validate", "empty", code=2).stderr
    assert "absent" in toolrun("validate", "absent", "--json", code=2).json["error"]


def test_the_configuration_is_checked_and_names_the_tools(toolrun):
    toolrun.write("kit/now.yaml", "description: The time.\nhandler: {shell: date}")
    toolrun.write("good.yaml", "tools: [kit]\nheaders: {X-Team: '${UNSET}'}")
    toolrun.write("bad.yaml", "max_turn: 3")

    assert toolrun("validate", "--config", "good.yaml", "--json", code=0).json["tools"] == 1
    assert toolrun("validate", "--json", env={"TOOLRUN_TOOLS": "kit"}, code=0).json["tools"] == 1
    assert "bad.yaml:1:1: error" in toolrun("validate", "kit", "--config", "bad.yaml", code=1).stdout
    assert toolrun("validate", "--config", "bad.yaml", "--json", code=1).json["errors"] == 1


def test_nothing_is_run_imported_or_fetched(toolrun, server):
    toolrun.write("startup.sh", "touch ran-startup")
    for path in ("tools.d/effect.py", "tools.d/package/__init__.py", "tools.d/package/inner.py"):
        toolrun.write(path, "open('ran-import', 'w')\ndef go(): ...")
    toolrun.tool("file", python="effect.py:go", interpreter="touch ran-interpreter")
    toolrun.tool("module", python="package.inner:go", env={"A": "${UNSET}"})
    toolrun.tool("script", "touch ran-script; echo $(touch ran-inner)")
    toolrun.tool("escape", ") }\nset +n\ntouch ran-escape\n{ ( :")
    toolrun.tool(
        "remote", "date", {"a": {"$ref": f"{server.url}/schema", "default": 1}}, tests=[{"args": {"a": 1}}]
    )
    toolrun.write("tools.d/server.yaml", "type: namespace\nhandler: {mcp: [touch, ran-server]}")

    toolrun("validate", env={"BASH_ENV": "startup.sh", "ENV": "startup.sh"}, code=1)

    assert list(toolrun.cwd.rglob("ran-*")) == []
    assert not server.requests


@pytest.mark.skipif(sys.platform != "linux", reason="macOS does not enforce RLIMIT_AS")
def test_hostile_files_are_refused_under_a_memory_cap(toolrun):
    levels = (f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))
    toolrun.write("tools.d/bomb.yaml", "a0: &a0 x\n" + "".join(levels))
    toolrun.write("tools.d/cycle.yaml", "&a {parameters: *a}")
    toolrun.write("tools.d/deep.yaml", "{a: " * 1_000_000)
    os.truncate(toolrun.write("tools.d/huge.yaml", ""), 2**33)

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (300 * 2**20,) * 2)

    run = toolrun("validate", "--json", preexec_fn=cap, code=1)

    assert [found["rule"] for found in run.json["diagnostics"]] == ["limit"] * 4


def test_real_tools_draw_no_false_error(toolrun, corpus):
    tools = map(json.loads, (corpus / "tools.jsonl").read_text().splitlines())
    definitions = [
        {"name": f"t{n}", "parameters": tool["parameters"], "handler": {"shell": "date"}}
        for n, tool in enumerate(tools)
    ]
    toolrun.write("tools.d/all.yaml", json.dumps(definitions, ensure_ascii=False, indent=1))

    assert toolrun("validate", "--json", code=0).json["tools"] == len(definitions)


def test_a_strict_tool_passes_only_if_every_api_can_carry_it(toolrun):
    schemas = {
        "plain": {"type": "string"},
        "recursive": {"$ref": "#"},
        "nullable": {"type": ["string", "null"]},
    }
    for name, schema in schemas.items():
        toolrun.tool(name, "date", {"type": "object", "properties": {"a": schema}}, strict=True)

    found = toolrun("validate", "--json", code=1).json["diagnostics"]

    failing = {each["path"] for each in found if each["severity"] == "error"}
    assert failing == {"tools.d/recursive.yaml", "tools.d/nullable.yaml"}
    for api in ("chat", "responses", "messages"):
        toolrun("show", "plain", "-t", "tools.d/plain.yaml", "--api", api, code=0)
