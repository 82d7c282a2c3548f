"""`toolrun batch`."""

import json
import random
import shutil
import signal
import threading
from collections import Counter
from pathlib import Path

import pytest
from support.batch import echo, results, rows
from support.cli import eventually
from support.replies import PATIENCE
from support.server import Gate, Reply, call, error

FIXTURE = Path(__file__).parents[1] / "fixtures/batch-v1.jsonl"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_line_is_a_prompt_and_its_number_the_id(toolrun, server, encoding):
    toolrun.write("in.txt", "café\r\n\r\n {braces} and\u2028more \r\nlast".encode(encoding))
    server.script(then=echo)

    run = toolrun("batch", "in.txt", "-o", "out.jsonl", "--json", code=0)

    found = results(toolrun)
    assert {key: line["answer"] for key, line in found.items()} == {
        1: "Re: café",
        3: "Re: {braces} and\u2028more",
        4: "Re: last",
    }
    assert found[1].keys() >= {"answer", "exit_code", "error", "calls", "usage", "session", "version"}
    assert (run.json["succeeded"], run.json["usage"]["input_tokens"]) == (3, 30)


def test_rows_run_at_once_each_with_its_own_bound_values(toolrun, server, api):
    toolrun.tool("order", 'printf %s "$ARG_ID"', {"id": "integer"})
    together = threading.Barrier(8, timeout=PATIENCE)

    def answer(request):
        together.wait()
        return request.results[0] if request.results else call("order")

    server.script(then=answer)
    piped = rows(*({"id": f"row {n}", "prompt": "go", "bind": {"id": n}} for n in range(16)))

    toolrun("batch", "-", "-o", "out.jsonl", "-j", "8", stdin=piped, code=0)

    assert {key: line["answer"] for key, line in results(toolrun).items()} == {
        f"row {n}": str(n) for n in range(16)
    }
    assert len({request.connection for request in server.requests}) < len(server.requests)


def test_a_failed_row_stops_no_other_and_is_the_only_one_run_again(toolrun, server):
    toolrun.tool("risky", "touch ran", confirm=True)
    toolrun.write("in.txt", "good\nrefused\nneeds approval\n")
    faults = {"refused": error(400, "No."), "needs approval": call("risky")}
    server.script(then=lambda request: faults.get(request.user_texts[0]) or echo)

    toolrun("batch", "in.txt", "-o", "out.jsonl", code=1)
    assert {key: line["exit_code"] for key, line in results(toolrun).items()} == {1: 0, 2: 3, 3: 5}
    faults.clear()
    toolrun("batch", "in.txt", "-o", "out.jsonl", code=0)

    assert {line["exit_code"] for line in results(toolrun).values()} == {0}
    assert Counter(request.user_texts[0] for request in server.requests) == {
        "good": 1,
        "refused": 2,
        "needs approval": 2,
    }
    assert toolrun.read("ran") is None


def test_every_malformed_line_is_reported_before_anything_is_sent(toolrun, server):
    toolrun.tool("order", "true", {"id": "integer"})
    good = {"id": 1, "prompt": "go"}
    text = rows(
        good,
        {"id": "1", "prompt": "again"},
        {"promt": "x"},
        {"prompt": " "},
        good | {"id": 5, "bind": {"id": "x"}},
        [1],
    )
    toolrun.write("in.txt", text.encode() + b'{"prompt": "cut\n{"prompt": "caf\xe9"}\n')

    lines = toolrun("batch", "in.txt", "-o", "out.jsonl", "-q", code=2).stderr.splitlines()[1:]

    causes = [
        "already used on line 1",
        'did you mean "prompt"?',
        "not empty",
        "integer",
        "one object",
        "not JSON",
        "UTF-8",
    ]
    for number, (line, cause) in enumerate(zip(lines, causes, strict=True), 2):
        assert line.strip().startswith(f"in.txt:{number}: ")
        assert cause in line
    assert (server.requests, toolrun.read("out.jsonl")) == ([], None)


@pytest.mark.parametrize(
    "content", ["my notes", "my notes\n", '{"id": 1, "prompt": "go"}\n', '{"id":1,"prompt":"go"}']
)
def test_a_file_that_holds_no_results_is_left_alone(toolrun, content):
    toolrun.write("in.txt", "go\n")
    toolrun.write("out.jsonl", content)

    toolrun("batch", "in.txt", "-o", "out.jsonl", code=2)

    assert toolrun.read("out.jsonl") == content


def test_line_numbers_are_not_trusted_after_the_input_was_edited(toolrun, server):
    server.script(then=echo)
    toolrun.write("in.txt", "a\nb\n")
    toolrun("batch", "in.txt", "-o", "out.jsonl", code=0)
    toolrun.write("in.txt", "a\nb\nadded at the end\n")
    toolrun("batch", "in.txt", "-o", "out.jsonl", code=0)
    toolrun.write("in.txt", "inserted\na\nb\n")

    assert "the prompt, for 3 ids" in toolrun("batch", "in.txt", "-o", "out.jsonl", code=2).stderr
    assert len(server.requests) == 3


def test_shards_split_the_input_without_gap_or_overlap(toolrun, server):
    server.script(then=echo)
    toolrun.write("in.txt", "".join(f"prompt {n}\n" for n in range(10)))

    for shard in (1, 2, 3):
        toolrun("batch", "in.txt", "-o", f"{shard}.jsonl", "--shard", f"{shard}/3", code=0)

    assert [sorted(results(toolrun, f"{shard}.jsonl")) for shard in (1, 2, 3)] == [
        [1, 4, 7, 10],
        [2, 5, 8],
        [3, 6, 9],
    ]
    assert "add 1" in toolrun("batch", "in.txt", "-o", "0.jsonl", "--shard", "0/3", code=2).stderr


def test_a_429_holds_back_the_other_workers(toolrun, server):
    toolrun.write("in.txt", "limited\nslow\nnext\n")
    gate = Gate()
    steps = {"limited": error(429, "Slow down.", {"Retry-After": "100"}), "slow": Reply(["Do", gate, "ne"])}
    server.script(then=lambda request: steps[request.user_texts[0]])
    process = toolrun.start("batch", "in.txt", "-o", "out.jsonl", "-j", "2", "--timeout", "4", "--json")

    gate.await_arrival()
    assert b"retry" in process.stderr.readline()
    gate.set()

    run = process.finish()
    assert (run.code, run.json["succeeded"]) == (4, 1)
    assert (list(results(toolrun)), len(server.requests)) == ([2], 2)


def test_two_batches_do_not_share_an_output(toolrun, server):
    toolrun.write("in.txt", "go\n")
    gate = Gate()
    server.script(Reply(["Do", gate, "ne"]))
    process = toolrun.start("batch", "in.txt", "-o", "out.jsonl")
    gate.await_arrival()

    assert "another batch" in toolrun("batch", "in.txt", "-o", "out.jsonl", code=2).stderr

    process.send_signal(signal.SIGINT)
    assert (process.finish().code, toolrun.read("out.jsonl")) == (130, "")


def test_a_killed_batch_ends_with_one_line_for_each_id_and_repeats_only_what_was_open(toolrun, server):
    toolrun.write("in.txt", "".join(f"{n}\n" for n in range(1, 301)))
    chance, command = random.Random(1), ["batch", "in.txt", "-o", "out.jsonl", "-j", "4", "-q"]
    server.script(then=lambda request: error(400, "No.") if request.number % 7 == 0 else echo)
    succeeded_by = {}
    for _ in range(8):
        process = toolrun.start(*command)
        server.await_requests(len(server.requests) + chance.randint(1, 20))
        process.kill()
        process.finish()
        eventually(lambda: not toolrun.processes())
        for key, line in results(toolrun).items():
            if line["exit_code"] == 0:
                succeeded_by.setdefault(key, len(server.requests))
    with (toolrun.cwd / "out.jsonl").open("a") as output:
        output.write('{"id":300,"answer":"tor')
    server.script(then=echo)

    toolrun(*command, code=0)

    assert {key: line["answer"] for key, line in results(toolrun).items()} == {
        n: f"Re: {n}" for n in range(1, 301)
    }
    assert succeeded_by
    assert all(
        request.number <= succeeded_by.get(int(request.user_texts[0]), request.number)
        for request in server.requests
    )


def test_version_1_results_are_taken_up(toolrun, server):
    shutil.copy(FIXTURE, toolrun.cwd / "out.jsonl")
    toolrun.write("in.jsonl", rows({"id": "done", "prompt": "a"}, {"id": "failed", "prompt": "b"}))
    server.script(echo)

    toolrun("batch", "in.jsonl", "-o", "out.jsonl", code=0)

    found = results(toolrun)
    assert found["done"] == json.loads(FIXTURE.read_text().splitlines()[0])
    assert found["failed"]["answer"] == "Re: b"


def test_a_terminal_shows_a_bar_with_tokens_and_failures(toolrun, server):
    toolrun.write("in.txt", "a\nb\nc\n")
    gate = Gate()
    server.script("Done", error(400, "No [bold]way."), Reply(["Do", gate, "ne"]))

    terminal = toolrun.terminal("batch", "in.txt", "-o", "out.jsonl", "-j", "1")

    terminal.wait_for("1 failed; tokens: 10 in")
    terminal.wait_for("2/3")
    gate.set()
    terminal.wait_for("2 succeeded, 1 failed")


def test_a_real_model_answers_a_batch(toolrun, real_server):
    toolrun.tool(
        "get_weather", "echo 23 degrees", {"city": "string"}, description="Get the weather in a city."
    )
    toolrun.write("in.txt", "What is the weather in Lisbon?\nWhat is the weather in Oslo?\n")

    toolrun("batch", "in.txt", "-o", "out.jsonl", timeout=300, code=0)

    assert {key: line["calls"][0]["arguments"]["city"] for key, line in results(toolrun).items()} == {
        1: "Lisbon",
        2: "Oslo",
    }


def test_a_row_cannot_rebind_what_the_flag_has_bound(toolrun):
    toolrun.tool("order", "true", {"id": "integer"})
    piped = rows({"prompt": "go", "bind": {"id": 7}}, {"prompt": "go", "bind": {"idd": 7}})

    run = toolrun("batch", "-", "-o", "out.jsonl", "--bind", "id=42", stdin=piped, code=2)

    assert 'stdin:1: "id" is already bound' in run.stderr
    assert 'stdin:2: the bound "idd" is a parameter of no tool' in run.stderr


def test_every_row_gets_the_attachments(toolrun, server):
    toolrun.write("in.txt", "[urgent] a\nb\n")
    server.script(then=echo)

    toolrun("batch", "in.txt", "-o", "out.jsonl", "-a", "-", stdin="context", code=0)

    assert {line["answer"] for line in results(toolrun).values()} == {
        "Re: [urgent] a\n\ncontext",
        "Re: b\n\ncontext",
    }


def test_a_stopped_batch_sends_nothing_more(toolrun, server):
    toolrun.tool("hang", "echo >> started; sleep 600")
    toolrun.write("in.txt", "go\n" * 20)
    server.script(then=call("hang"))
    process = toolrun.start("batch", "in.txt", "-o", "out.jsonl", "-j", "4")
    eventually(lambda: toolrun.read("started") == "\n" * 4)

    process.terminate()

    assert (process.finish().code, len(server.requests), toolrun.leftovers()) == (143, 4, [])


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["-m", "two"], "the model (from mock to two), for 2 ids: 1, 2"),
        (["-s", "Be brief."], "the system prompt"),
        (["--bind", "text=x"], "the binds"),
        (["--output-schema", "schema.json"], "the output schema"),
        (["-a", "schema.json"], "the attachments"),
    ],
)
def test_a_rerun_with_other_settings_says_what_has_changed(toolrun, server, notes, flags, named):
    toolrun.write("in.txt", "a\nb\n")
    toolrun.write("schema.json", '{"type": "integer"}')
    server.script("1", "1", "2", "2")
    batch = ["batch", "in.txt", "-o", "out.jsonl", "-j", "1", "--json"]
    toolrun(*batch, code=0)
    first = toolrun.read("out.jsonl")

    assert named in toolrun(*batch, *flags, code=2).stderr
    assert toolrun(*batch, *flags, "--changed", "keep", code=0).json["skipped"] == 2
    assert (toolrun.read("out.jsonl"), len(server.requests)) == (first, 2)

    toolrun(*batch, *flags, "--changed", "redo", code=0)
    model = "two" if "-m" in flags else "mock"
    assert [(str(line["answer"]), line["model"]) for line in results(toolrun).values()] == [("2", model)] * 2
    assert toolrun(*batch, *flags, code=0).json["skipped"] == 2


def test_only_the_rows_that_have_changed_are_redone(toolrun, server, notes):
    before = [{"id": n, "prompt": "same", "bind": {"text": "x"}} for n in range(3)]
    server.script(then=echo)
    toolrun("batch", toolrun.write("in.jsonl", rows(*before)), "-o", "out.jsonl", code=0)
    toolrun.write(
        "in.jsonl", rows(before[0], before[1] | {"prompt": "new"}, before[2] | {"bind": {"text": "y"}})
    )

    run = toolrun("batch", "in.jsonl", "-o", "out.jsonl", "--changed", "redo", "--json", code=0)

    assert (run.json["skipped"], run.json["succeeded"], results(toolrun)[1]["answer"]) == (1, 2, "Re: new")


@pytest.mark.parametrize("option", ["-p", "-m"])
def test_a_batch_takes_one_profile_and_one_model(toolrun, server, option):
    toolrun.config(profiles={"a": {"model": "a"}, "b": {"model": "b"}})
    server.script("Done")

    run = toolrun("batch", "-", "-o", "out.jsonl", option, "a", option, "b", stdin="go", code=2)

    assert "more than once (a, b)" in run.stderr
    toolrun("once", option, "a", option, "b", "go", code=0)
    assert server.last.json["model"] == "b"


@pytest.mark.parametrize("rewritten", ["", "other\n" * 9000, "half a li"], ids=len)
def test_the_input_counts_as_it_was_at_the_start(toolrun, server, rewritten):
    prompts = [f"{number} {'x' * 5000}" for number in range(20)]
    toolrun.write("in.txt", "\n".join(prompts))
    server.script(then=lambda request: toolrun.write("in.txt", rewritten) and echo(request))

    toolrun("batch", "in.txt", "-o", "out.jsonl", "-j", "1", code=0)

    assert [line["answer"] for line in results(toolrun).values()] == [f"Re: {each}" for each in prompts]
