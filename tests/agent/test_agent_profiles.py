"""What an agent's `profile` and `model` bring along, however the agent is started."""

import pytest
from support.agents import add_agent
from support.server import Reply, Tokens, call

from toolrun.process.sandbox import mechanism

WAYS = {"named": ["--agent", "helper"], "called": []}
confining = pytest.mark.skipif(bool(mechanism.obstacle()), reason="there is no sandbox here")


@pytest.fixture(params=WAYS)
def once(request, toolrun, server):
    """Runs `helper`, whose model answers with `step`. Gives the run, and the agent's own requests."""

    def run(step, *flags):
        def answer(asked):
            if "helper" not in asked.tool_names:
                return step(asked)
            return Reply("Done", usage=Tokens(0, 1)) if asked.results else call("helper", prompt="go")

        server.script(then=answer)
        finished = toolrun("once", "--json", *WAYS[request.param], *flags, "go")
        return finished, [each for each in server.requests if "helper" not in each.tool_names]

    return run


def helper(toolrun, **keys):
    toolrun.write("tools.d/helper.yaml", {"type": "agent", "description": "Help.", **keys})


@pytest.mark.parametrize(
    ("limit", "requests"), [({"max_turns": 3}, 3), ({"token_budget": 20}, 2), ({"max_cost": 3.5}, 4)]
)
def test_its_profile_gives_its_limits_and_system_prompt(toolrun, server, once, limit, requests):
    small = {"system": "Be brief.", "prices": {"input": 100_000, "output": 0}, **limit}
    toolrun.config(profiles={"small": small})
    toolrun.tool("tick", "date +%N")
    helper(toolrun, profile="small", tools=["tick"])

    run, asked = once(lambda request: call("tick"))

    assert [request.system for request in asked] == ["Be brief."] * requests
    assert "limit of 3" in run.stdout or "is spent" in run.stdout


@confining
@pytest.mark.parametrize("confined", ["small", "usual"])
def test_its_profile_can_add_the_sandbox_and_cannot_take_it_away(toolrun, once, tmp_path, confined):
    toolrun.config(profile="usual", profiles={"usual": {}, "small": {}} | {confined: {"sandbox": True}})
    toolrun.tool("write", f"touch inside; touch {tmp_path / 'outside'}")
    helper(toolrun, profile="small", tools=["write"])

    once(lambda request: "Done" if request.results else call("write"))

    assert (toolrun.read("inside"), (tmp_path / "outside").exists()) == ("", False)


def test_its_profile_cannot_raise_the_budget(toolrun, once):
    toolrun.config(profile="usual", profiles={"usual": {"token_budget": 40}, "big": {"token_budget": 9000}})
    toolrun.tool("tick", "date +%N")
    helper(toolrun, profile="big", tools=["tick"])

    run, _ = once(lambda request: call("tick"))

    assert (run.code, run.json["error"]) == (4, "the budget of 40 tokens is spent: 45 were used")


@pytest.mark.parametrize("where", ["beside its name", "for any model"])
def test_its_model_has_the_configured_prices(toolrun, once, where):
    prices = {"prices": {"input": 1000, "output": 0}}
    named = {"profiles": {"other": {"model": "gpt-4o-mini", **prices}}}
    toolrun.config(**named if where == "beside its name" else prices)
    helper(toolrun, model="gpt-4o-mini")

    run, _ = once(lambda request: Reply("Found", usage=Tokens(5000)))

    assert run.json["usage"]["cost"] == pytest.approx(5, abs=0.02)


@pytest.mark.parametrize("way", WAYS)
def test_a_recording_stands_in_for_its_profile(toolrun, server, way):
    small = {"api": "messages", "model": "tiny", "system": "Be brief."}
    toolrun.write("own.yaml", {"profiles": {"small": small}})
    helper(toolrun, profile="small")
    server.script(*(["Done"] if way == "named" else [call("helper", prompt="go"), "Found", "Done"]))
    toolrun("once", *WAYS[way], "--config", "own.yaml", "--record", "r.jsonl", "go", code=0)

    for config in ([], ["--config", "own.yaml"]):
        run = toolrun("once", *WAYS[way], *config, "--replay", "r.jsonl", "--strict-replay", "go", code=0)
        assert run.stdout == "Done\n"


def test_recorded_tests_of_agents_with_and_without_a_profile_replay_with_no_configuration(toolrun, server):
    toolrun.write("own.yaml", {"profiles": {"small": {"api": "responses", "model": "tiny"}}})
    add_agent(toolrun, "a", profile="small", tests=[{"prompt": "first"}])
    add_agent(toolrun, "b", tests=[{"prompt": "second"}])
    server.script("One", "Two")
    toolrun("test", "--prompts", "--config", "own.yaml", "--record", "r.jsonl", code=0)

    assert toolrun("test", "--prompts", "--replay", "r.jsonl", "--json", code=0).json["passed"] == 2


def test_a_resumed_agent_still_has_the_users_budget(toolrun, server):
    toolrun.config(profile="usual", profiles={"usual": {"token_budget": 40}, "plain": {}})
    toolrun.tool("tick", "date +%N")
    helper(toolrun, profile="plain", tools=["tick"])
    server.script(then=lambda request: call("tick"))
    toolrun("once", "--agent", "helper", "go", code=4)

    for _ in range(2):
        assert "the budget of 40 tokens is spent" in toolrun("once", "-c", code=4).stderr


@confining
@pytest.mark.parametrize("way", WAYS)
def test_a_replay_has_its_recorded_sandbox_and_limits(toolrun, server, tmp_path, way):
    toolrun.write("own.yaml", {"profiles": {"small": {"sandbox": True, "max_turns": 2}}})
    toolrun.tool("write", f"touch {tmp_path / 'outside'} 2> /dev/null || true")
    helper(toolrun, profile="small", tools=["write"])
    inner = [call("write"), call("write")]
    server.script(*inner if way == "named" else [call("helper", prompt="go"), *inner, "Done"])
    recorded = toolrun("once", *WAYS[way], "--config", "own.yaml", "--record", "r.jsonl", "go")

    toolrun("once", *WAYS[way], "--replay", "r.jsonl", "--strict-replay", "go", code=recorded.code)

    assert (recorded.code, (tmp_path / "outside").exists()) == (4 if way == "named" else 0, False)


def test_a_replay_has_the_recorded_prices_of_its_model(toolrun, server):
    prices = {"input": 1000, "output": 0}
    toolrun.write("own.yaml", {"profiles": {"other": {"model": "tiny", "prices": prices}}})
    helper(toolrun, model="tiny")
    server.script(call("helper", prompt="go"), "Found", "Done")
    toolrun("once", "--config", "own.yaml", "--record", "r.jsonl", "go", code=0)

    assert toolrun("once", "--replay", "r.jsonl", "--json", "go", code=0).json["usage"]["cost"] == 0.01
