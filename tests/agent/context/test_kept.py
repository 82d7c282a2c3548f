"""Nothing that a tool returned is lost."""

import resource
import stat
import tracemalloc

import pytest
from support.server import call
from support.window import Worker, add_fetch

FIRST = "call_1_0"


def read(**arguments):
    return call("read_result", **{"id": FIRST, **arguments})


@pytest.mark.parametrize("flags", [[], ["--no-save"]])
def test_a_cut_result_can_be_paged_and_searched(toolrun, server, api, flags):
    toolrun.tool("flood", 'seq 500000; echo "$TOKEN"; echo trouble >&2', env={"TOKEN": "${MY_TOKEN}"})
    reads = [
        read(first_line=250000, max_lines=2),
        read(pattern="^12345.$", max_lines=2),
        read(first_line=500001),
        read(pattern="absent("),
        read(id="nonsense"),
    ]
    server.script(call("flood"), reads, "Done")

    toolrun("once", *flags, "go", env={"MY_TOKEN": "s3cr3t-value-123"}, code=0)

    assert "read_result" not in server.requests[0].tools
    cut, page, found, end, absent, unknown = server.last.results
    assert f'[read_result(id="{FIRST}") has all of it.]' in cut
    assert page == "250000\n250001\n[There is more: go on with first_line=250002.]"
    assert found == "123450: 123450\n123451: 123451\n[There is more: go on with first_line=123452.]"
    assert ("s3cr3t" in end, end.endswith("stderr:\ntrouble\n")) == (False, True)
    assert absent.startswith("[No line matches")
    assert "Nothing is kept under that id" in unknown
    files = [file for file in (toolrun.data / "toolrun").glob("sessions/**/*") if file.is_file()]
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == ([] if flags else [0o600, 0o600])
    assert not any(b"s3cr3t" in file.read_bytes() for file in files)


def test_all_of_one_long_line_can_be_reached_after_a_resume_until_the_session_is_pruned(toolrun, server):
    toolrun.tool("flood", python="def run():\n    return 'x' * 99_997 + 'needle' + 'é' * 100_000\n")
    server.script(call("flood"), "First", [read(pattern="needle"), read(first_line=100, max_lines=2)], "Done")
    toolrun("once", "go", code=0)

    toolrun("once", "-c", "more", code=0)

    assert all("xneedleé" in text for text in server.last.results[1:])
    toolrun("sessions", "prune", "--all", "-y", code=0)
    assert list((toolrun.data / "toolrun/sessions").iterdir()) == []


def test_the_reader_gives_way_to_a_tool_of_the_same_name_and_outlasts_only(toolrun, server):
    toolrun.tool("read_result", "seq 50000")
    toolrun.tool("other", "true")
    server.script(call("read_result"), call("read_result_", id=FIRST, max_lines=1), "Done")

    toolrun("once", "--only", "read_result", "go", code=0)

    assert "read_result_(id=" in server.last.results[0]
    assert server.last.results[1].startswith("1\n")


def test_a_full_disk_gives_one_warning_and_loses_nothing(toolrun, server):
    toolrun.tool("flood", "seq 900000")
    add_fetch(toolrun, 4000)
    worker = Worker(20)
    server.script(
        call("flood"), *[worker] * 20, [read(first_line=800000, max_lines=1), read(id="call_2_0")], "Done"
    )

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    run = toolrun("once", "-q", "--context-window", 20000, "go", preexec_fn=small_disk, code=0)

    assert run.stderr.count("cannot be saved") == 1
    assert [text[:7] for text in server.last.results[-2:]] == ["800000\n", "page 00"]


def test_a_flood_costs_little_memory_with_no_session(open_agent, toolrun, server):
    toolrun.tool("flood", "yes 'one more line of a log' | head -c 60000000")
    server.script(call("flood"), "Done")
    agent = open_agent()
    tracemalloc.start()
    try:
        agent.run("go")
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert ("has all of it" in server.last.results[0], held < 20_000_000) == (True, True)
