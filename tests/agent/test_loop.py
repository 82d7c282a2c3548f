"""Checking calls, their order, what runs together, and approval."""

import pytest
from support.cli import eventually
from support.server import Call, Cut, Gate, Reply, call

# Ends only when all sixteen have started, so they must run together.
MEET = """
touch "here.$ARG_N"
until [ "$(ls here.* | wc -l)" -ge 16 ]; do sleep 0.01; done
printf %s "$ARG_N"
"""
LOGGED = 'echo "start $ARG_N" >> log; sleep 0.05; echo "end $ARG_N" >> log'


def test_a_faulty_call_tells_the_model_what_to_correct_and_the_run_goes_on(toolrun, server, api, notes):
    faulty = [
        call("nte", text="a"),
        Call("note", '{"text": '),
        call("note", text=5),
        call("note", text="a", dryrun=True),
    ]
    server.script([*faulty, call("note", text="[masked:API_KEY]"), call("note", text="good")], "Done")

    assert toolrun("once", "go", code=0).stdout == "Done\n"

    causes = ['did you mean "note"?', "not valid JSON", "string", "dryrun", "[masked:API_KEY]", "noted good"]
    assert all(cause in result for cause, result in zip(causes, server.last.results, strict=True))
    assert notes() == ["good"]


@pytest.mark.parametrize("flag", ["read_only", "parallel"])
def test_neighbours_run_together_and_answer_in_order(toolrun, server, flag):
    toolrun.tool("meet", MEET, {"n": "integer"}, timeout=30, **{flag: True})
    server.script([call("meet", n=n) for n in range(16)], "Done")

    toolrun("once", "go", code=0)

    assert server.last.results == [str(n) for n in range(16)]


def test_at_most_sixteen_run_at_once(toolrun, server):
    toolrun.tool("work", LOGGED.replace("0.05", "0.2"), {"n": "integer"}, read_only=True)
    server.script([call("work", n=n) for n in range(40)], "Done")

    toolrun("once", "go", code=0)

    running = most = 0
    for line in toolrun.read("log").splitlines():
        running += 1 if line.startswith("start") else -1
        most = max(most, running)
    assert 1 < most <= 16


@pytest.mark.parametrize(
    ("names", "flags"),
    [
        (["plain", "plain", "reads", "plain"], []),
        (["reads", "side", "reads"], []),
        (["reads", "reads", "reads"], ["--no-parallel"]),
    ],
)
def test_other_calls_run_one_at_a_time(toolrun, server, names, flags):
    for name, keys in {"plain": {}, "reads": {"read_only": True}, "side": {"parallel": True}}.items():
        toolrun.tool(name, LOGGED, {"n": "integer"}, **keys)
    server.script([call(name, n=n) for n, name in enumerate(names)], "Done")

    toolrun("once", "go", *flags, code=0)

    assert toolrun.read("log").splitlines() == [
        f"{edge} {n}" for n in range(len(names)) for edge in ("start", "end")
    ]


@pytest.fixture
def marks(toolrun):
    for name, keys in {
        "reads": {"read_only": True},
        "writes": {},
        "asks": {"read_only": True, "confirm": True},
    }.items():
        toolrun.tool(name, 'echo "$ARG_N" >> log; printf %s "$ARG_N"', {"n": "integer"}, **keys)


def test_a_read_only_call_starts_once_the_next_has_begun(toolrun, server, api, marks):
    gate = Gate()
    server.script([call("reads", n=1), Call("reads", ['{"n"', gate, ": 2}"])], "Done")
    process = toolrun.start("once", "go")

    eventually(lambda: toolrun.read("log") == "1\n")
    gate.set()

    assert process.finish().code == 0
    assert (toolrun.read("log"), server.last.results) == ("1\n2\n", ["1", "2"])


@pytest.mark.parametrize("first", ["writes", "asks"])
def test_nothing_starts_early_behind_a_call_that_may_not(toolrun, server, marks, first):
    gate = Gate()
    server.script([call(first, n=1), call("reads", n=2), Call("reads", ['{"n"', gate, ": 3}"])], "Done")
    process = toolrun.start("once", "--events", "-y", "go")

    while process.await_event("call_delta")["text"] != '{"n"':
        pass
    gate.set()

    kinds = [event["type"] for event in process.finish().events]
    assert "call_delta" not in kinds[kinds.index("call_ready") :]


def test_a_failed_reply_stops_its_early_calls_and_drops_their_results(toolrun, server, api):
    toolrun.tool("hang", "echo $$ > pid; exec sleep 600", read_only=True)
    toolrun.tool(
        "alive",
        'for _ in $(seq 500); do kill -0 "$(cat pid)" 2>/dev/null || { echo gone; exit; }; sleep 0.01; done',
    )
    gate = Gate()
    server.script(
        Cut(Reply(calls=[call("hang"), Call("hang", ["{", gate, " LOST}"])]), "LOST"), call("alive"), "Done"
    )
    process = toolrun.start("once", "--json", "go")

    eventually(lambda: toolrun.read("pid"))
    gate.set()

    assert [each["name"] for each in process.finish().json["calls"]] == ["alive"]
    assert server.last.results == ["gone\n"]


def test_with_nobody_to_ask_the_run_stops_at_the_confirm_call(toolrun, server, api, marks):
    server.script([call("writes", n=1), call("asks", n=2), call("writes", n=3)], "Done")

    stopped = toolrun("once", "--json", "go", code=5)
    assert toolrun.read("log") == "1\n"
    assert [each["status"] for each in stopped.json["calls"]] == ["ok", "held", "held"]
    assert "--approve asks" in stopped.stderr

    toolrun("once", "-c", code=5)
    assert toolrun("once", "-c", "--approve", "a*", code=0).stdout == "Done\n"
    assert (toolrun.read("log"), server.last.results) == ("1\n2\n3\n", ["1", "2", "3"])


def test_a_new_prompt_does_not_run_the_held_call(toolrun, server, marks):
    server.script(call("asks", n=1), "Fine")
    toolrun("once", "go", code=5)

    toolrun("once", "-c", "-y", "No, leave it.", code=0)

    assert toolrun.read("log") is None
    assert "not run" in server.last.results[0]


def test_call_goes_through_the_same_checks(toolrun, marks):
    toolrun.tool(
        "echo",
        'cat "$TOOL_ARGS_FILE"',
        {"text": "string", "n": "integer", "tags": {"type": "array", "items": {}}},
    )
    expected = {"text": "007", "n": 5, "tags": ["a"]}

    assert toolrun("call", "echo", "text=007", "n=5.0", 'tags=["a"]', code=0).json == expected
    assert toolrun("call", "echo", '{"text": "007", "tags": ["a"]}', "--bind", "n=5", code=0).json == expected
    assert toolrun("call", "reads", "-", "--json", stdin='{"n": 1}', code=0).json["result"] == "1"
    assert "integer" in toolrun("call", "reads", "n=five", code=2).stderr
    assert "needs approval" in toolrun("call", "asks", "n=2", code=5).stderr
    assert toolrun("call", "asks", "n=3", "-y", code=0).stdout == "3\n"
    assert toolrun.read("log") == "1\n3\n"


def test_a_broken_schema_is_not_blamed_on_the_model(toolrun, server):
    toolrun.tool("cut", "true", {"n": {"type": "integer", "maximum": "10"}})
    server.script(call("cut", n=5), "Done")

    run = toolrun("once", "-q", "go", code=0)

    assert "tools.d/cut.yaml" in run.stderr
    assert "again" not in server.last.results[0]


def test_a_tool_that_cannot_run_blocks_only_the_runs_that_allow_it(toolrun, server):
    toolrun.tool("fine", "printf fine")
    toolrun.tool("needy", "true", env={"T": "${NOT_SET}"})
    server.script("Done")
    assert "needy" in toolrun("list", code=0).stdout
    assert "NOT_SET" in toolrun("call", "needy", code=2).stderr
    assert "NOT_SET" in toolrun("once", "go", code=2).stderr
    toolrun.write(
        "tools.d/dead.yaml", {"type": "namespace", "description": "Fails.", "handler": {"mcp": ["false"]}}
    )

    assert toolrun("call", "fine", "-t", "tools.d", code=0).stdout == "fine\n"
    assert toolrun("once", "go", "-t", "tools.d", "--only", "f*", code=0).stdout == "Done\n"


@pytest.mark.parametrize(
    "text",
    ['Qwen writes <tool_call>{"name": "example"}</tool_call>', "<tool_call> is the tag that Qwen uses."],
)
def test_markup_that_names_no_tool_is_part_of_an_answer(toolrun, server, notes, text):
    server.script(text)

    assert toolrun("once", "go", code=0).stdout == text + "\n"
    assert notes() == []


def test_going_on_after_a_cut_answer_repeats_no_call(toolrun, server, api, notes):
    cut = Reply("Half an ans", reasoning="Thoughts.", ending="length")
    server.script(call("note", text="paid"), cut, "Whole")

    assert toolrun("chat", stdin="pay\n/retry\n").stdout == "Whole\n"

    assert (notes(), server.last.results) == (["paid"], ["noted paid"])
    assert "cut off" in server.last.user_texts[-1]
    assert b"Thoughts." in server.last.body


def test_a_run_that_stops_among_its_calls_still_reports_its_usage(toolrun, server, marks):
    server.script(call("asks", n=1))

    assert toolrun("once", "--json", "go", code=5).json["usage"]["input_tokens"] == 10


def test_a_misspelt_name_is_no_tools_failure(toolrun, server, notes):
    server.script(call("pign"), call("ping"), "Done")

    assert toolrun("once", "go", "--fail-on-tool-error").code == 0


def test_a_number_that_json_cannot_hold_never_leaves_toolrun(toolrun, server, api, marks):
    server.script(Call("reads", ['{"n": 1e999}']), "Done")

    run = toolrun("once", "--json", "go", code=0)

    assert run.json["calls"][0]["arguments"] == '{"n": 1e999}'
    assert server.last.calls[0].arguments == "{}"


def test_a_call_that_starts_early_shows_its_output_while_the_reply_pauses(toolrun, server, api):
    toolrun.tool("look", 'echo "saw $ARG_AT"', {"at": "string"}, read_only=True)
    gate = Gate()
    server.script(Reply(calls=[call("look", at="a"), Call("look", ['{"at": ', gate, '"b"}'])]), "Done")
    process = toolrun.start("once", "--events", "go")

    assert process.await_event("call_output")["text"] == "saw a\n"
    gate.set()

    assert process.finish().code == 0
    assert server.last.results == ["saw a\n", "saw b\n"]
