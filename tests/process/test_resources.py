import json
import os
import resource
import sys

import pytest
from support.calls import results
from support.server import call

# The limit on processes does not bind root, so this makes every other start of a thread fail.
FEW_THREADS = """
import itertools, sys, threading
from toolrun.__main__ import main
start, tries = threading.Thread.start, itertools.count()
def refusing(thread):
    if sys._getframe(1).f_code.co_name == "start_thread" and next(tries) % 2 == 0:
        raise RuntimeError("can't start new thread")
    start(thread)
threading.Thread.start = refusing
main()
"""


def limit(kind, soft, hard):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (soft, hard))}


def test_the_soft_limit_is_raised_but_not_far(toolrun):
    toolrun.tool("limit", "ulimit -Sn")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]

    run = toolrun("call", "limit", code=0, **limit(resource.RLIMIT_NOFILE, 256, hard))

    assert int(run.stdout) == (hard if 0 <= hard < 8192 else 8192)


@pytest.mark.parametrize(
    "handler",
    [
        {"shell": "echo >> ran; sleep 0.3; echo fine"},
        {"python": "import os\ndef run():\n    os.system('echo >> ran; sleep 0.3; echo fine')\n"},
    ],
    ids=["shell", "python"],
)
def test_calls_wait_for_descriptors_and_each_runs_once(toolrun, server, handler):
    toolrun.tool("work", **handler)
    toolrun.write("rows.txt", "".join(f"row {number}\n" for number in range(48)))
    server.script(*[lambda request: "Done" if request.results else call("work")] * 96)

    toolrun("batch", "rows.txt", "-o", "out", "-j", 48, code=0, **limit(resource.RLIMIT_NOFILE, 160, 160))

    rows = map(json.loads, toolrun.read("out").splitlines())
    assert [each["result"] for row in rows for each in row["calls"]] == ["fine\n"] * 48
    assert (toolrun.read("ran"), os.listdir(toolrun.env["TMPDIR"])) == ("\n" * 48, [])


def test_a_call_whose_thread_cannot_start_is_tried_again_and_runs_once(toolrun, server):
    toolrun.tool("work", "echo >> ran")

    assert results(toolrun, server, "work", command=[sys.executable, "-c", FEW_THREADS]) == ["success"]
    assert toolrun.read("ran") == "\n"


def test_a_missing_temporary_folder_fails_the_row_and_a_rerun_does_it(toolrun, server):
    toolrun.tool("remove", 'rm -r "$TMPDIR"')
    toolrun.tool("work", "echo >> ran")
    toolrun.write("rows.txt", "row\n")
    server.script(call("remove"), call("work"), call("work"), "Done")

    failed = toolrun("batch", "rows.txt", "-o", "out", code=1)
    assert "toolrun cannot write to its temporary folder" in failed.stderr
    assert toolrun.read("ran") is None

    os.mkdir(toolrun.env["TMPDIR"])
    toolrun("batch", "rows.txt", "-o", "out", code=0)
    assert toolrun.read("ran") == "\n"


def test_arguments_that_cannot_be_written_leave_no_folder(toolrun):
    toolrun.tool("work", "echo >> ran", {"text": "string"})

    run = toolrun("call", "work", f"text={'x' * 5000}", code=1, **limit(resource.RLIMIT_FSIZE, 1000, 1000))

    assert "error: toolrun cannot write to its temporary folder" in run.stderr
    assert (run.stdout, toolrun.read("ran"), os.listdir(toolrun.env["TMPDIR"])) == ("", None, [])
