import os
import signal
import subprocess
import threading

import pytest
from support.calls import results
from support.cli import eventually
from support.server import call

from toolrun.process.supervisor import Supervisor

SLOW = """
import atexit, threading, time
log = open("log", "w")
def finish(word):
    time.sleep(0.8)
    print("x" * 100_000)
    log.write(word)
atexit.register(finish, " atexit")
def run():
    log.write("call")
    threading.Thread(target=finish, args=[" thread"]).start()
"""
ENDLESS = """
import atexit, threading
log = open("log", "w")
atexit.register(lambda: open("atexit", "w").close())
def run():
    log.write("call")
    threading.Thread(target=threading.Event().wait).start()
"""
SERVER = """
import json, sys, time
for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        about = {"name": "s", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about, "tools": []}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
time.sleep(1.5)
print("goodbye" * 20_000, flush=True)
open("saved", "w").close()
"""


def test_workers_servers_and_background_jobs_get_time_to_finish(toolrun, server):
    toolrun.tool("slow", python=SLOW)
    toolrun.tool("job", "(sleep 1.5; seq 100000; echo done > job) &")
    toolrun.write("server.py", SERVER)
    handler = {"mcp": ["python", "server.py"]}
    toolrun.write(
        "tools.d/s.yaml", {"type": "namespace", "name": "s", "description": "S.", "handler": handler}
    )
    server.script([call("job"), call("slow")], "Done")

    run = toolrun("once", "-t", "tools.d", "go", code=0)

    assert [toolrun.read(name) for name in ("log", "job", "saved")] == ["call thread atexit", "done\n", ""]
    assert "killed" not in run.stderr


def test_what_never_ends_is_flushed_and_killed_with_a_warning(toolrun, server):
    toolrun.tool("endless", python=ENDLESS)
    toolrun.tool("job", "sleep 600 > /dev/null 2>&1 &")
    server.script([call("job"), call("endless")], "Done")

    run = toolrun("once", "go", code=0)

    assert (toolrun.read("log"), toolrun.read("atexit"), toolrun.leftovers()) == ("call", "", [])
    assert all(f"warning: a process of {name} did not end" in run.stderr for name in ("endless", "job"))


def test_the_wait_does_not_run_into_the_time_limit(toolrun):
    toolrun.tool("job", "sleep 600 > /dev/null 2>&1 & echo started")

    assert toolrun("call", "job", "--timeout", 3, code=0).stdout == "started\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cuts_the_wait_short_and_files_are_still_flushed(toolrun, server, number):
    toolrun.tool("endless", python=ENDLESS)
    toolrun.tool(
        "job", "(until [ -e signalled ]; do sleep 0.05; done; sleep 4; touch late) > /dev/null 2>&1 &"
    )
    toolrun.tool("busy", "touch busy; sleep 600")
    server.script([call("endless"), call("job"), call("busy")])
    process = toolrun.start("once", "go")
    eventually(lambda: toolrun.read("busy") == "")

    process.send_signal(number)
    toolrun.write("signalled", "")

    assert process.finish().code == 128 + number
    assert (toolrun.read("log"), toolrun.read("late"), toolrun.leftovers()) == ("call", None, [])


def test_a_timeout_does_not_lose_what_a_module_has_buffered(toolrun, server):
    source = "import time\nlog = open('log', 'w')\ndef run():\n    log.write('kept')\n    time.sleep(600)\n"
    toolrun.tool("stuck", python=source, timeout=1)

    assert results(toolrun, server, "stuck") == ["stuck timed out after 1 s and was stopped"]
    assert toolrun.read("log") == "kept"


def test_surplus_workers_get_time_to_finish(toolrun, server):
    toolrun.tool("slow", python=SLOW)
    for number in range(64):
        toolrun.tool(f"t{number}", python=f"def run():\n    return {number}\n")

    results(toolrun, server, "slow", *(f"t{number}" for number in range(64)))

    assert toolrun.read("log") == "call thread atexit"


def test_a_signal_while_a_process_starts_does_not_leave_it_behind():
    supervisor, started, interrupted = Supervisor(), [], threading.Event()

    def launch(*command, **options):
        started.append(subprocess.Popen(*command, **options))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        interrupted.wait(60)
        return started[0]

    with pytest.raises(KeyboardInterrupt):
        supervisor.start(["sleep", "60"], os.environ, None, launch=launch)
    interrupted.set()
    supervisor.close()

    with started[0] as process:
        assert process.wait() < 0
