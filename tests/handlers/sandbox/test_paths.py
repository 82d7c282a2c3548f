"""What the paths in `allow` grant, and what is private to a tool."""

import pytest
from support.calls import results, run_calls
from support.confined import linux_only
from support.server import call


def statuses(calls):
    return [each["status"] for each in calls]


def test_a_failure_says_what_was_allowed(commands):
    (failed,) = commands("touch here", allow={"write": ["out", "log.txt"], "read": ["~/notes"]})

    assert "may write only to: out, log.txt, $TMPDIR" in failed["result"]
    assert "~/notes. It has no network." in failed["result"]


def test_a_failure_that_names_another_cause_does_not(commands):
    unrelated = ["cat absent", "echo '1 failed, 2 passed'; exit 1"]

    calls = commands(*unrelated, "touch here 2>/dev/null", "echo starting; mkdir here", allow={})

    assert ["It ran in a sandbox" in each["result"] for each in calls] == [False, False, True, True]


def test_an_unset_variable_in_a_path_is_a_usage_error(toolrun):
    toolrun.tool("build", "true", allow={"write": "${OUT}/build"})

    assert "variable OUT, which is not set" in toolrun("call", "build", code=2).stderr


def test_a_writable_path_that_is_missing_is_made(toolrun, commands):
    calls = commands("echo a > out/deep/a; echo b >> log.txt", allow={"write": ["out/deep", "log.txt"]})

    assert (statuses(calls), toolrun.read("out/deep/a"), toolrun.read("log.txt")) == (["ok"], "a\n", "b\n")


@pytest.mark.parametrize("place", [".", ".."])
def test_the_home_folder_as_working_folder_grants_nothing(toolrun, place):
    secret = toolrun.write(toolrun.home / "secret.txt", "hidden words")
    toolrun.tool("look", f"cat {secret}", allow={"read": ["."]})
    toolrun.tool("change", "touch ran", allow={"write": ["."]})
    options = {"cwd": toolrun.home / place}

    look = toolrun("call", "-t", toolrun.cwd / "tools.d", "look", code=1, **options)
    change = toolrun("call", "-t", toolrun.cwd / "tools.d", "-y", "change", **options)

    assert "hidden words" not in look.stdout
    assert change.code == 5 and "holds the home folder" in change.stderr
    assert not (toolrun.home / place / "ran").exists()


@pytest.mark.parametrize("target", ["home/private", "."])
def test_a_granted_path_that_is_a_link_out_is_refused(toolrun, tmp_path, target):
    (tmp_path / "home/private").mkdir()
    toolrun.cwd = tmp_path / "work"
    (toolrun.cwd / "out").symlink_to(tmp_path / target)
    toolrun.tool("build", "touch out/ran", allow={"write": ["out"]})

    run = toolrun("call", "-t", "tools.d", "build")

    assert run.code == 5 and "a link that leads out" in run.stderr
    assert not (tmp_path / target / "ran").exists()


def test_a_returned_file_must_be_one_that_it_could_read(toolrun, server):
    (toolrun.cwd / "link").symlink_to(toolrun.write(toolrun.home / "secret.txt", "hidden words"))
    toolrun.write("open.txt", "open words")
    source = "import pathlib\ndef run(path):\n    return pathlib.Path(path)\n"
    toolrun.tool("shell", 'echo "$ARG_PATH"', {"path": "string"}, returns="files", allow={})
    toolrun.tool("python", python=source, parameters={"path": "string"}, allow={})
    paths = ("open.txt", "link", "/proc/self/environ")

    calls = run_calls(
        toolrun, server, *(call(name, path=path) for name in ("shell", "python") for path in paths)
    )

    assert statuses(calls) == ["ok", "error", "error"] * 2
    assert "hidden words" not in str(calls)


def test_temporary_files_caches_and_arguments_are_private_to_a_tool(toolrun, server):
    toolrun.tool(
        "one", 'cat "$XDG_CACHE_HOME/n" || :; echo x | tee -a "$TMPDIR/n" "$XDG_CACHE_HOME/n"', allow={}
    )
    toolrun.tool("other", 'cat "$TMPDIR"/../*/n "$XDG_CACHE_HOME"/../*/n || ls "$TMPDIR/.."', allow={})
    toolrun.tool("arguments", 'cat "$TOOL_ARGS_FILE"; ! echo 2> /dev/null >> "$TOOL_ARGS_FILE"', allow={})

    calls = run_calls(toolrun, server, "one", "other", "arguments")

    assert statuses(calls) == ["ok", "error", "ok"]
    assert results(toolrun, server, "one") == ["x\nx\n"]  # the cache outlasts the run


def test_a_program_in_the_home_brings_its_libraries_but_not_its_neighbours(toolrun, commands):
    toolrun.write(toolrun.home / ".kit/lib/words", "hello")
    toolrun.write(toolrun.home / ".kit/credentials", "hidden words")
    toolrun.write(toolrun.home / ".kit/bin/greet", "#!/bin/sh\ncat ~/.kit/lib/words").chmod(0o755)
    (toolrun.cwd / "bin").mkdir()
    (toolrun.cwd / "bin/greet").symlink_to(toolrun.home / ".kit/bin/greet")
    (toolrun.cwd / "bin/planted").symlink_to(toolrun.home / ".kit/credentials")
    (toolrun.cwd / "lib").symlink_to(toolrun.home / ".kit")

    calls = commands(
        "greet", "cat ~/.kit/credentials", env={"PATH": f"{toolrun.cwd}/bin:{toolrun.env['PATH']}"}
    )

    assert (calls[0]["result"], calls[1]["status"]) == ("hello", "error")


def test_a_program_gets_its_variables_and_a_missing_one_is_named(toolrun, server):
    source = "import os\ndef run():\n    return os.environ['log.level']\n"
    toolrun.tool("odd", python=source, env={"log.level": "high"}, allow={})
    toolrun.tool("missing", python=source, interpreter="no-such-python", allow={})

    odd, missing = results(toolrun, server, "odd", "missing")

    assert odd == "high"
    assert "could not start: no-such-python" in missing


@linux_only
def test_a_tool_can_stop_what_it_started_earlier_and_nothing_outlives_the_run(toolrun, commands):
    start = "setsid sleep 600 > /dev/null 2>&1 & echo $! > pid"

    assert statuses(commands(start, "kill $(cat pid)", start)) == ["ok"] * 3
    assert toolrun.leftovers() == []
