"""The limits of a batch and of its rows, and batches of an agent."""

import threading

import pytest
from support.batch import answers, echo, results, rows
from support.cli import eventually
from support.replies import PATIENCE
from support.server import Gate, Reply, call, error

BATCH = ["batch", "in.csv", "-o", "out.jsonl"]
PARAMETERS = {"ticket": {"type": "integer"}, "team": {"type": "string"}, "urgent": {"type": "boolean"}}
AGENT = {
    "type": "agent",
    "description": "Label a ticket.",
    "parameters": {"type": "object", "properties": PARAMETERS, "required": ["ticket"]},
    "system": "You work for {{team}}.",
    "prompt": "Label {{ticket}}.",
    "tools": ["get"],
    "bind": {"id": "{{ticket}}"},
}


@pytest.fixture
def triage(toolrun):
    toolrun.tool("get", 'printf %s "$ARG_ID"', {"id": "integer"})
    toolrun.write("tools.d/triage.yaml", AGENT)
    return [*BATCH, "--agent", "triage"]


def test_a_hanging_row_costs_only_its_own_time_limit(toolrun, server):
    toolrun.tool("hang", "sleep 600")
    toolrun.write("in.csv", "prompt\ntool\nstream\nfine\n")
    steps = {"tool": call("hang"), "stream": Reply(["Do", Gate(), "ne"])}
    server.script(then=lambda request: steps.get(request.user_texts[0]) or echo)

    toolrun(*BATCH, "--row-timeout", "2", "-j", "2", code=1)

    assert {key: (line["exit_code"], line["hint"]) for key, line in results(toolrun).items()} == {
        1: (4, "raise --row-timeout"),
        2: (4, "raise --row-timeout"),
        3: (0, None),
    }
    assert toolrun.leftovers() == []


@pytest.mark.parametrize("budget", [["--max-cost", "0.5"], ["--token-budget", "5"]])
def test_at_its_budget_a_batch_lets_running_rows_finish_and_resumes(toolrun, server, budget):
    toolrun.config(prices={"input": 100_000, "output": 0})
    toolrun.tool("effect", "echo >> ran")
    toolrun.write("tools.d/helper.yaml", {"type": "agent", "description": "Help.", "tools": ["effect"]})
    toolrun.write("in.csv", "prompt\na\nb\nc\nd\n")
    together = threading.Barrier(2, timeout=PATIENCE)

    def answer(request):
        if request.results:
            return "Done"
        if request.user_texts == ["nested"]:
            return call("effect")
        together.wait()
        return call("helper", prompt="nested")

    server.script(then=answer)
    command = [*BATCH, "-j", "2", "--json", "--csv", "out.csv", *budget]

    run = toolrun(*command, code=4)
    assert (run.json["left"], answers(toolrun)) == (2, {1: "Done", 2: "Done"})
    assert f"raise {budget[0]}" in run.stderr
    assert toolrun.read("out.csv").endswith('"d","","",""\r\n')

    assert toolrun(*command, code=0).json["skipped"] == 2
    assert toolrun.read("ran") == "\n" * 4


def test_a_budget_that_cannot_be_measured_stops_the_batch(toolrun, server):
    toolrun.write("in.csv", "prompt\na\nb\nc\n")
    server.script(then=echo)

    assert "cannot be kept" in toolrun(*BATCH, "--max-cost", "1", "-j", "1", code=2).stderr
    assert len(server.requests) <= 1


def test_the_bar_shows_cost_and_time_left(toolrun, server):
    toolrun.config(prices={"input": 1000, "output": 0})
    toolrun.write("in.csv", "prompt\na\nb\n")
    gate = Gate()
    server.script("Done", Reply(["Do", gate, "ne"]))

    terminal = toolrun.terminal(*BATCH, "-j", "1")

    terminal.wait_for("s left; $0.01; 0 failed")
    gate.set()
    terminal.wait_for("2 succeeded")


def test_fields_fill_an_agents_parameters(toolrun, server, triage):
    toolrun.write("in.csv", "Ticket,urgent,note\n7,TRUE,a\n8,,b\n")
    server.script(then=lambda request: f"Got {request.results[0]}" if request.results else call("get"))

    toolrun(*triage, "--arg", "team=007", "--id", "ticket", "-j", "1", code=0)

    assert answers(toolrun) == {"7": "Got 7", "8": "Got 8"}
    assert [(each.system, *each.user_texts) for each in server.requests[::2]] == [
        ("You work for 007.", "Label 7.\n\nurgent: true"),
        ("You work for 007.", "Label 8."),
    ]
    assert results(toolrun)["8"]["input"] == {"urgent": "", "note": "b"}


def test_each_row_has_its_own_system_prompt_and_the_agents_limits(toolrun, server, triage):
    toolrun.write("tools.d/triage.yaml", AGENT | {"token_budget": 5})
    piped = rows({"ticket": 1, "team": "a"}, {"ticket": 2, "team": "b", "prompt": "Quickly."})
    server.script(call("get"), "Done")

    toolrun("batch", "-", *triage[2:], "-j", "1", stdin=piped, code=1)

    assert results(toolrun)[1]["hint"] == "raise token_budget in the file of triage"
    assert (server.last.system, server.last.user_texts) == ("You work for b.", ["Label 2.\n\nQuickly."])


def test_an_agent_with_no_parameters_of_its_own_takes_lines(toolrun, server):
    toolrun.write("a.yaml", {"type": "agent", "description": "Translate.", "prompt": "In French: {{prompt}}"})
    server.script(echo)

    toolrun("batch", "-", "-o", "out.jsonl", "--agent", "a.yaml", stdin="cat", code=0)

    assert answers(toolrun) == {1: "Re: In French: cat"}


def test_arguments_that_do_not_suit_are_found_before_anything_is_sent(toolrun, server, triage):
    toolrun.write("in.csv", "Ticket,team,note\n1,,\nseven,,\n3,b,\n,,late\n")

    stderr = toolrun(*triage, "--arg", "team=a", code=2).stderr

    assert "in.csv:3: the arguments do not suit triage" in stderr
    assert 'in.csv:4: "team" is already given by --arg' in stderr
    assert 'in.csv:5: "Ticket" is empty, and triage needs it' in stderr
    assert server.requests == []


def test_a_rerun_sees_what_has_changed_in_the_agents_file(toolrun, server, triage):
    toolrun.write("in.csv", "ticket\n7\n")
    server.script("Done")
    toolrun(*triage, code=0)
    assert toolrun(*triage, "--json", code=0).json["skipped"] == 1
    changes = {"system": "x", "prompt": "y", "bind": {"id": 1}, "output_schema": {"type": "integer"}}
    toolrun.write("tools.d/triage.yaml", AGENT | changes | {"model": "two"})

    stderr = toolrun(*triage, code=2).stderr

    for what in ("prompt", "system prompt", "binds", "output schema", "model (from mock to two)"):
        assert f"the {what}, for id 1" in stderr


def test_rows_that_always_fail_do_not_starve_the_rest(toolrun, server):
    toolrun.write("in.csv", "prompt\nbad\nbad too\ngood\n")
    server.script(then=lambda request: Reply("", ending="length") if "bad" in request.user_texts[0] else "ok")
    command = [*BATCH, "-j", "1", "--token-budget", "15"]

    toolrun(*command, code=4)
    toolrun(*command, code=4)
    toolrun(*command, code=4)

    assert {key: line["exit_code"] for key, line in results(toolrun).items()} == {1: 4, 2: 4, 3: 0}


def test_the_total_has_the_tokens_of_rows_that_were_stopped(toolrun, server):
    toolrun.tool("hang", "touch began; sleep 600")
    toolrun.write("in.csv", "prompt\na\n")
    server.script(call("hang"))
    process = toolrun.start(*BATCH, "--json")
    eventually(lambda: toolrun.read("began") == "")

    process.terminate()

    assert process.finish().json["usage"]["input_tokens"] == 10


def test_replaced_answers_are_kept_until_every_row_has_a_new_one(toolrun, server):
    toolrun.write("in.csv", "name\na\nb\n")
    server.script("old a", "old b", error(400, "No."), error(400, "No."), "new a", "new b")
    toolrun(*BATCH, "-j", "1", "--prompt", "Old {{name}}", code=0)
    paid, redo = (
        toolrun.read("out.jsonl"),
        [*BATCH, "-j", "1", "--prompt", "New {{name}}", "--changed", "redo"],
    )

    assert "out.jsonl.replaced" in toolrun(*redo, code=1).stderr
    toolrun(*redo, "--shard", "1/2", code=0)
    assert toolrun.read("out.jsonl.replaced") == paid

    toolrun(*redo, code=0)
    assert (answers(toolrun), toolrun.read("out.jsonl.replaced")) == ({1: "new a", 2: "new b"}, None)


def amounts(toolrun, server, text, kind="number"):
    parameters = {"type": "object", "properties": {"amount": {"type": kind}}}
    toolrun.write(
        "tools.d/pay.yaml",
        {**AGENT, "parameters": parameters, "prompt": "{{amount}}", "system": "", "bind": {}, "tools": []},
    )
    toolrun.write("in.csv", text)
    server.script(then=lambda request: request.user_texts[0])
    return toolrun(*BATCH, "--agent", "pay")


def test_numbers_beside_semicolons_may_have_a_decimal_comma(toolrun, server):
    cells = {"1,5": "1.5", "-0,125": "-0.125", "1.234,56": "1234.56", "2.000.000": "2000000", "2.5": "2.5"}

    amounts(toolrun, server, "id;amount\n" + "".join(f"{cell};{cell}\n" for cell in cells))

    assert answers(toolrun) == cells


@pytest.mark.parametrize("cell", ["1.000", "12,500"])
def test_a_number_with_two_readings_is_refused_and_text_is_left_alone(toolrun, server, cell):
    run = amounts(toolrun, server, f"item;amount\nbox;{cell}\n")
    assert (run.code, "could mark thousands or decimals" in run.stderr) == (2, True)

    amounts(toolrun, server, f"item;amount\nbox;{cell}\n", "string")
    assert answers(toolrun) == {1: cell}


def test_answers_that_are_put_back_take_the_place_of_their_failures(toolrun, server):
    toolrun.write("in.csv", "name\na\n")
    server.script("old", error(400, "No."))
    toolrun(*BATCH, "--prompt", "Old {{name}}", code=0)
    paid = toolrun.read("out.jsonl")
    toolrun(*BATCH, "--prompt", "New {{name}}", "--changed", "redo", code=1)

    toolrun.write("out.jsonl", toolrun.read("out.jsonl") + toolrun.read("out.jsonl.replaced"))
    toolrun(*BATCH, "--prompt", "Old {{name}}", code=0)

    assert (toolrun.read("out.jsonl"), toolrun.read("out.jsonl.replaced")) == (paid, None)
