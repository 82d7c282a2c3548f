import os
import signal
import threading
from types import SimpleNamespace

import psutil
import pytest
from support.calls import results
from support.cli import eventually
from support.server import call

from toolrun.core.cancel import Cancel
from toolrun.core.secrets import Secrets
from toolrun.core.tool import HandlerSpec, Tool
from toolrun.handlers.dispatch import Handlers
from toolrun.handlers.kinds import KINDS

DETACHED = 'python -c \'import os, time; os.setsid(); open("detached", "w"); time.sleep(600)\''


def tool(kind, source):
    return Tool("t", handler=HandlerSpec(kind, source, os.getcwd(), KINDS[kind].settings({})))


def test_a_timeout_keeps_the_output_and_kills_all_that_was_started(toolrun, server):
    stubborn = f"trap '' TERM; echo so far; {DETACHED} & (set -m; sleep 600 &); sleep 600"
    spawning = "import subprocess\ndef run():\n    subprocess.run(['sleep', '600'], start_new_session=True)\n"
    toolrun.tool("stubborn", stubborn, timeout=1, read_only=True)
    toolrun.tool("tidy", "trap 'echo cleaned up' TERM; sleep 600 & wait", timeout=1, read_only=True)
    toolrun.tool("spawning", python=spawning, timeout=1, read_only=True)

    assert results(toolrun, server, "stubborn", "tidy", "spawning") == [
        "stubborn timed out after 1 s and was stopped\nso far\n",
        "tidy timed out after 1 s and was stopped\ncleaned up\n",
        "spawning timed out after 1 s and was stopped",
    ]
    assert toolrun.leftovers() == []


def test_a_background_child_neither_holds_up_the_call_nor_outlives_the_run(toolrun, server):
    toolrun.tool("start", "sleep 600 & echo $! > pid; echo started")
    toolrun.tool("check", 'kill -0 "$(cat pid)"; echo alive')

    assert results(toolrun, server, "start", "check") == ["started\n", "alive\n"]
    assert toolrun.leftovers() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_no_process_or_file_outlives_toolrun(toolrun, server, number):
    detach = "touch detached" if number == signal.SIGKILL else DETACHED
    toolrun.tool("script", f"trap '' TERM INT HUP; {detach} & sleep 600 & wait", read_only=True)
    toolrun.tool(
        "function", python="import os\ndef run():\n    os.system('touch busy; sleep 600')\n", read_only=True
    )
    server.script([call("script"), call("function")])
    process = toolrun.start("once", "go")
    eventually(lambda: toolrun.read("detached") == toolrun.read("busy") == "")

    process.send_signal(number)

    assert process.finish().code == (-number if number == signal.SIGKILL else 128 + number)
    assert toolrun.leftovers() == []
    eventually(lambda: not os.listdir(toolrun.env["TMPDIR"]), "the arguments file to be removed")


@pytest.mark.parametrize("command", [("call", "tidy"), ("once", "go")])
def test_an_interrupted_script_gets_to_clean_up(toolrun, server, command):
    toolrun.tool("tidy", "trap 'rm lock' EXIT; sleep 600 & touch lock; wait")
    server.script(call("tidy"))
    process = toolrun.start(*command)
    eventually(lambda: toolrun.read("lock") == "")

    process.send_signal(signal.SIGINT)

    assert (process.finish().code, toolrun.read("lock")) == (130, None)


def test_a_handler_cannot_read_the_users_terminal(toolrun):
    toolrun.tool("ask", "if (: < /dev/tty) 2> /dev/null; then echo reached; else echo no terminal; fi")

    terminal = toolrun.terminal("call", "ask")

    terminal.wait_for("no terminal")


def test_a_cancelled_call_ends_at_once_and_one_cancelled_beforehand_never_starts(tmp_path):
    cancel = Cancel()
    with Handlers(Secrets(os.environ)) as handlers:
        caller = SimpleNamespace(show=lambda _: cancel.cancel(), new_spool=lambda: None)
        running = handlers.run(tool("shell", "echo up; sleep 600"), {}, cancel=cancel, caller=caller)
        waiting = handlers.run(tool("shell", f"touch {tmp_path}/ran"), {}, cancel=cancel)

    assert (running.text, waiting.text) == ("t was cancelled\nup\n", "t was cancelled")
    assert not (tmp_path / "ran").exists()


def test_many_calls_leave_no_descriptor_thread_or_child_behind():
    me = psutil.Process()
    sound = [tool("shell", "echo hi"), tool("shell", "exit 1"), tool("python", "def run():\n    return 1")]
    faulty = [tool("python", "import os\ndef run():\n    os._exit(1)"), tool("shell", "#!/no/such/program")]

    def held():
        return me.num_fds(), threading.active_count(), len(me.children())

    def round_of_calls():
        for each in faulty + sound * 10:
            handlers.run(each, {})
        return held()

    before = held()
    with Handlers(Secrets(os.environ)) as handlers:
        counts = [round_of_calls() for _ in range(10)]

    assert all(now <= first for each in counts for now, first in zip(each, counts[0], strict=True))
    assert all(now <= first for now, first in zip(held(), before, strict=True))
