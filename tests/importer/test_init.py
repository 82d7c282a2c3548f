"""`toolrun init`."""

import stat

import pytest

from toolrun.importer import examples


def test_init_adds_what_is_missing_and_keeps_what_is_there(toolrun):
    toolrun.write("tools.d/read_file.yaml", "handler: {shell: echo mine}")
    toolrun.write("tools.d/clock.yaml", "{name: current_time, handler: {shell: date}}")

    assert "toolrun list" in toolrun("init", code=0).stderr
    again = toolrun("init", "--json", code=0).json["files"]

    assert {file["status"] for file in again} == {"exists"}
    assert toolrun.read("tools.d/read_file.yaml") == "handler: {shell: echo mine}"
    assert toolrun.read("tools.d/current_time.yaml") is None
    assert toolrun("call", "calculator", "input=-2^2 + 1 / 8", code=0).stdout == "-3.875\n"


def test_init_writes_a_private_configuration_once(toolrun):
    [file] = toolrun("init", "--config", "--json", code=0).json["files"]
    path = toolrun.home / file["path"]

    assert path.read_bytes() == examples.config_file().read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.write_text("model: mine\n")
    assert "kept" in toolrun("init", "--config", code=0).stdout
    assert path.read_text() == "model: mine\n"


def test_init_says_what_is_in_its_way(toolrun):
    toolrun.write("tools.d", "a file")

    assert '"tools.d" is not a folder' in toolrun("init", code=2).stderr


@pytest.mark.parametrize("path", ["tools.d", "tools.d/replace_in_file.yaml"])
def test_the_examples_pass_their_own_tests_in_the_sandbox(toolrun, sandbox_is_available, path):
    toolrun("init", code=0)

    assert " 0 failed" in toolrun("test", "--sandbox", path, code=0).stdout
