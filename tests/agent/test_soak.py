"""A long run with faults, nested agents, the sandbox and a small window ends correctly and leaks nothing.

TOOLRUN_TEST_SOAK=5000 sets the number of turns, which then takes some minutes.
"""

import os
import random

import psutil
from support.agents import add_agent, add_code, cast, script
from support.server import APIS, Call, Cut, Hangup, Http, call, error
from support.window import is_summary_request, tokens_in

from toolrun.process.sandbox import mechanism

TURNS = int(os.environ.get("TOOLRUN_TEST_SOAK", 120))
WINDOW = 8000
AT_ONCE = {"Retry-After": "0"}


def faults(note, rng):
    """What may come before a turn's note. The first few are retried, and the rest get an error result."""
    return [
        Cut([call("look"), note, call("look")], rng.randrange(900), rng.choice(["close", "reset", "clean"])),
        Hangup(reset=True),
        error(429, "slow down", AT_ONCE),
        Http(502, "<h1>Bad gateway</h1>", AT_ONCE),
        Http(200, {"error": {"type": "overloaded_error"}}, AT_ONCE),
        Call("note", '{"text": '),
        call("missing"),
        *[call(name) for name in ("crash", "fail", "hang", "stray")],
    ]


def footprint(process, temporary):
    """Threads, descriptors, processes, temporary files, and memory in steps of 5 MB."""
    files = sum(len(folders) + len(names) for _, folders, names in os.walk(temporary))
    children = len(process.children(recursive=True))
    return process.num_threads(), process.num_fds(), children, files, process.memory_info().rss // 5_000_000


def test_a_long_run_with_faults_runs_each_call_once_and_leaks_nothing(toolrun, server, api, notes, tmp_path):
    toolrun.tool("look", "true", read_only=True)
    toolrun.tool("crash", python="import os\ndef run():\n    os._exit(1)\n")
    toolrun.tool("fail", "exit 1")
    toolrun.tool("hang", "sleep 100", timeout=0.05)
    toolrun.tool("stray", "sleep 0.1 &")
    toolrun.tool("page", "seq 1500", **({} if mechanism.obstacle() else {"allow": {"write": ["."]}}))
    add_agent(toolrun, "outer", tools=["inner"])
    add_agent(toolrun, "inner", tools=["run_code"])
    add_code(toolrun, "page")
    nested = cast(outer=[call("inner", prompt="x")], inner=[script("print(len(await page()))")])
    (temporary := tmp_path / "temporary").mkdir()
    rng, steps = random.Random(list(APIS).index(api)), []
    for turn in range(TURNS):
        note = call("note", text=str(turn))
        steps += [rng.choice(faults(note, rng)), note] if rng.random() < 0.1 else [note]
        steps += [rng.choice([call("page"), call("outer", prompt="x")])] if rng.random() < 0.2 else []
    remaining, footprints = iter([*steps, "Done"]), []

    def answer(request):
        del server.requests[:-1]  # together they would not fit in memory
        assert tokens_in(request) <= WINDOW
        if is_summary_request(request):
            return "Notes were taken."
        if request.system:
            return nested(request)
        if request.number % 5 == 0:
            footprints.append(footprint(psutil.Process(process.pid), temporary))
        return next(remaining)

    server.script(then=answer)
    flags = ["--max-turns", 3 * TURNS, "--context-window", WINDOW]
    process = toolrun.start("once", "-q", *flags, "go", env={"TMPDIR": str(temporary)})
    run = process.finish(timeout=60 + TURNS)

    assert (run.code, run.stdout) == (0, "Done\n"), run.stderr
    assert notes() == [str(turn) for turn in range(TURNS)]
    quarter = len(footprints) // 4
    for early, late in zip(
        zip(*footprints[:quarter], strict=True), zip(*footprints[-quarter:], strict=True), strict=True
    ):
        assert min(late) <= max(early) + 2
    assert (toolrun.leftovers(), os.listdir(temporary)) == ([], [])


def test_old_requests_are_not_kept_in_memory(toolrun, server):
    toolrun.tool("page", python='def run():\n    return "x" * 40_000\n')
    sizes = []

    def answer(request):
        del server.requests[:-1]
        sizes.append(psutil.Process(process.pid).memory_info().rss)
        return call("page") if request.number < 100 else "Done"

    server.script(then=answer)
    process = toolrun.start("once", "-q", "--max-turns", 100, "go")

    assert process.finish().code == 0
    # The history grows to 4 MB, and all the requests together are 200 MB.
    assert sizes[-1] - sizes[2] < 60e6
