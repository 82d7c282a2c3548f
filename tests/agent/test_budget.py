"""Budgets, and noticing a loop."""

import pytest
from support.server import Http, Reply, Tokens, call

import toolrun as package


@pytest.fixture(autouse=True)
def tool(toolrun):
    toolrun.tool("poll", 'echo x >> polled; echo "$ARG_N"', {"n": "integer"})


def counting(request):
    return Reply(calls=[call("poll", n=request.number)], usage=Tokens(400, 100))


@pytest.mark.parametrize(
    ("flags", "config"),
    [
        (["--token-budget", 1200], {}),
        ([], {"token_budget": 1500}),
        (["--max-cost", 0.02], {"prices": {"input": 10, "output": 40}}),
        (["-m", "gpt-4o"], {"max_cost": 0.005}),  # at its published price, a reply costs 0.002
    ],
)
def test_a_spent_budget_stops_the_next_request_and_the_run_resumes(toolrun, server, api, flags, config):
    toolrun.config(**config)
    server.script(counting, counting, counting, "Done")

    run = toolrun("once", "--json", *flags, "go", code=4)

    assert (len(server.requests), toolrun.read("polled")) == (3, "x\n" * 3)
    assert "budget of" in run.json["error"]
    assert toolrun("once", "-c", *flags, code=0).stdout == "Done\n"


def test_a_cost_that_the_server_reports_counts(toolrun, server):
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "cost": 0.6}
    made = {"id": "c", "type": "function", "function": {"name": "poll", "arguments": '{"n": 1}'}}
    body = {"choices": [{"message": {"tool_calls": [made]}, "finish_reason": "tool_calls"}], "usage": usage}
    server.script(then=Http(200, body))

    assert toolrun("once", "--json", "--max-cost", 1, "go", code=4).json["usage"]["cost"] == 1.2


@pytest.mark.parametrize(
    ("model", "cost"), [("openai/gpt-4o", 0.002), ("mistral-large", None), ("mock", None)]
)
def test_only_a_model_that_cannot_be_ones_own_has_a_published_price_on_loopback(toolrun, server, model, cost):
    server.script(Reply("Done", usage=Tokens(400, 100)))

    assert toolrun("once", "--json", "-m", model, "go", code=0).json["usage"]["cost"] == cost


@pytest.mark.parametrize(
    ("flag", "usage", "words"),
    [("--max-cost", Tokens(), "put `prices` in the profile"), ("--token-budget", None, "how many tokens")],
)
def test_a_budget_that_cannot_be_measured_is_an_error(toolrun, server, flag, usage, words):
    server.script(Reply(calls=[call("poll", n=1)], usage=usage), "Done")

    run = toolrun("once", flag, 1000, "go", code=2)

    assert (f"{flag} cannot be kept" in run.stderr, words in run.stderr) == (True, True)
    assert toolrun.read("polled") is None
    assert toolrun("once", "-c", code=0).stdout == "Done\n"


def test_a_budget_is_for_the_whole_chat(toolrun, server):
    server.script(then=Reply("Hi", usage=Tokens(400, 100)))

    run = toolrun("chat", "--token-budget", 1000, stdin="a\nb\nc\n", code=4)

    assert (run.stdout, len(server.requests)) == ("Hi\nHi\n", 2)


def test_a_budget_is_for_the_whole_life_of_an_agent(open_agent, server):
    server.script(then=Reply("Hi", usage=Tokens(400, 100)))
    agent = open_agent(token_budget=500)
    agent.run("a")

    with pytest.raises(package.Error, match="hint: raise token_budget"):
        agent.run("b")


def test_a_model_that_loops_is_told_and_the_limit_names_the_loop(toolrun, server, api):
    server.script(call("poll", n=2), then=call("poll", n=1))

    run = toolrun("once", "--max-turns", 8, "go", code=4)

    told = [at for at, text in enumerate(server.last.results) if "turns running" in text]
    assert told == [3, 6]
    assert "hint: the model is in a loop: 7 turns running, it called poll" in run.stderr
    assert "warning" not in run.stderr


def test_polling_that_shows_progress_is_no_loop(toolrun, server):
    toolrun.tool("poll", "echo x >> polled; wc -l < polled")
    server.script(*[call("poll")] * 5, "Done")

    toolrun("once", "go", code=0)

    assert "running" not in "".join(server.last.results)


@pytest.mark.parametrize("flags", [["--token-budget", "100"], ["-m", "gpt-4o", "--max-cost", "1"]])
def test_counts_of_zero_cannot_keep_a_budget(toolrun, server, flags):
    toolrun.tool("note", "echo x >> noted")
    server.script(then=Reply(calls=[call("note")], usage=Tokens(0, 0)))

    run = toolrun("once", *flags, "go", code=2)

    assert ("cannot be kept" in run.stderr, toolrun.read("noted")) == (True, None)
