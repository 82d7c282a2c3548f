"""What `validate` says of `allow`, and of its absence."""

import pytest
import yaml

from toolrun.lint import validate


def rules(tmp_path, **handler):
    parameters = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
    (tmp_path / "t.yaml").write_text(yaml.safe_dump({"parameters": parameters, "handler": handler}))
    report = validate([str(tmp_path)], ["openai"], {"no-description"})
    return [(found.rule, found.severity) for found in report.diagnostics]


def python(line):
    return {"python": f"import os, shlex, subprocess\ndef run(command):\n    {line}\n"}


@pytest.mark.parametrize(
    "handler",
    [
        {"shell": '"$ARG_COMMAND"'},
        {"shell": 'timeout 5 "${ARG_COMMAND}"'},
        python("exec(command)"),
        python("os.system(f'cd src; {command}')"),
        python("subprocess.run(command, shell=True)"),
        python("subprocess.run(shlex.split(command))"),
        python("subprocess.run(['bash', '-c', command])"),
    ],
)
def test_a_command_from_the_model_needs_allow_or_confirm(tmp_path, handler):
    assert rules(tmp_path, **handler) == [("unconfined-command", "warning")]
    assert rules(tmp_path, **handler, allow={}) == rules(tmp_path, **handler, confirm=True) == []


def test_a_whole_script_from_the_model_may_be_confined(tmp_path):
    assert rules(tmp_path, shell='bash -c "$ARG_COMMAND"') == [("argument-as-code", "error")]
    assert rules(tmp_path, shell='bash -c "$ARG_COMMAND"', allow={"write": ["."]}) == []
    assert rules(tmp_path, **python("subprocess.run(['which', '--', command])")) == []


@pytest.mark.parametrize(
    ("path", "severity"),
    [("", "error"), ("$HOME/a", "error"), ("*.log", "error"), ("~/", "warning"), ("${OUT:-~/out}", None)],
)
def test_a_path_that_misleads(tmp_path, path, severity):
    expected = [("bad-allow", severity)] if severity else []

    for written in (path, ["out", path]):
        assert rules(tmp_path, shell='echo "$ARG_COMMAND"', allow={"write": written}) == expected
