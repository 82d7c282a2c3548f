"""`toolrun test`."""

from xml.etree import ElementTree

import pytest
from support.server import call, error

SAY = 'printf "%s\\n" "$ARG_TEXT"; [ "$ARG_TEXT" != fail ]'
ASKING = {"prompt": "What is the weather in Lisbon?", "expect": {"args": {"city": "Lisbon"}}}


@pytest.fixture
def weather(toolrun):
    parameters = {
        "type": "object",
        "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
        "required": ["city"],
    }
    toolrun.tool(
        "get_weather",
        "touch ran",
        parameters,
        description="Get the weather in a city.",
        tests=[ASKING],
        confirm=True,
    )


def test_each_expectation_can_pass_and_fail(toolrun, server):
    cases = [
        ("hello", {"contains": ["ell", "lo"]}, True),
        ("hello", {"contains": "bye"}, False),
        ("hello", {"equals": "hello"}, True),
        ("hello", {"equals": "hell"}, False),
        ('{"a": [1]}', {"equals": {"a": [1]}}, True),
        ('{"a": [1]}', {"equals": {"a": [True]}}, False),
        ("hello", {"matches": "^h.*o$"}, True),
        ("hello", {"matches": "^o"}, False),
        ("fail", {"error": True}, True),
        ("fail", {"error": "other"}, False),
        ("fail", {"contains": "fail"}, False),
        ("hello", {"error": True}, False),
        (5, {"error": "string"}, True),
    ]
    toolrun.tool(
        "say",
        SAY,
        {"text": "string"},
        tests=[{"args": {"text": text}, "expect": expect} for text, expect, _ in cases],
    )

    document = toolrun("test", "--json", code=1).json

    assert [test["passed"] for test in document["tests"]] == [passes for _, _, passes in cases]
    assert server.requests == []


def test_a_failure_shows_what_was_expected_beside_what_happened(toolrun):
    tests = [{"args": {"text": "a\x1b<b>"}, "expect": {"equals": "b"}}, {"args": {"text": "fine"}}]
    toolrun.tool("say", SAY, {"text": "string"}, tests=tests)

    run = toolrun("test", "--junit", "reports/junit.xml", code=1)

    assert 'expected: exactly "b"\n     got:      "a\\u001b<b>\\n"' in run.stdout
    assert "tools.d/say.yaml:" in run.stdout
    assert run.stdout.endswith("1 passed, 1 failed\n")
    cases = ElementTree.parse(toolrun.cwd / "reports/junit.xml").findall("testsuite/testcase")
    assert [case.find("failure") is not None for case in cases] == [True, False]


def test_tests_run_in_order_with_their_folder_and_variables_and_can_be_selected(toolrun):
    toolrun.write("tools.d/_data/keep", "")
    tests = [
        {"args": {}, "cwd": "_data", "env": {"WORD": word}, "expect": {"equals": text}}
        for word, text in [("a", "a"), ("b", "ab")]
    ]
    toolrun.tool("append", 'printf %s "$WORD" >> log; cat log', tests=tests)
    toolrun.tool("broken", "false", tests=[{"args": {}}])

    assert "2 passed, 0 failed" in toolrun("test", "-k", "APP", code=0).stdout
    assert "0 passed, 1 failed" in toolrun("test", "tools.d/broken.yaml", code=1).stdout
    assert "matches no test" in toolrun("test", "-k", "zzz", code=2).stderr


def test_having_nothing_to_test_is_no_pass(toolrun):
    assert "no tool files" in toolrun("test", code=2).stderr
    toolrun.tool("bare", "true")
    assert "no tool has any" in toolrun("test", code=2).stderr


def test_a_prompt_test_offers_every_tool_and_runs_none(toolrun, server, api, weather):
    toolrun.tool("other", "touch ran", tests=[{"prompt": "Hello", "expect": {"called": False}}])
    server.script(
        then=lambda request: (
            "Hi" if request.user_texts == ["Hello"] else call("get_weather", city="Lisbon", days=2)
        )
    )

    assert "2 prompt tests" in toolrun("test", code=0).stdout
    assert "2 passed" in toolrun("test", "--prompts", code=0).stdout

    assert [request.tool_names for request in server.requests] == [["get_weather", "other"]] * 2
    assert toolrun.read("ran") is None


def test_a_search_for_a_deferred_tool_is_not_yet_the_models_choice(toolrun, server):
    toolrun.tool("get_weather", "touch ran", {"city": "string"}, defer_loading=True, tests=[ASKING])
    server.script(call("tool_search", query="weather"), call("get_weather", city="Lisbon"))

    assert "1 passed" in toolrun("test", "--prompts", code=0).stdout


@pytest.mark.parametrize(("min_pass", "code"), [("0.4", 0), ("40%", 0), ("0.5", 1)])
def test_repeats_give_a_pass_rate(toolrun, server, weather, min_pass, code):
    right = call("get_weather", city="Lisbon")
    server.script(
        right, call("get_weather", city="Oslo"), call("get_weather", city="Lisbon", days="x"), "Sunny", right
    )

    run = toolrun("test", "--prompts", "--repeat", "5", "--min-pass", min_pass, "-j", "1", code=code)

    assert "(2/5)" in run.stdout
    assert all(word in run.stdout for word in ("Oslo", "integer", "Sunny")) == bool(code)


def test_models_and_tool_counts_stand_side_by_side(toolrun, server, weather):
    for n in range(5):
        toolrun.tool(f"other_{n}", "true")
    server.script(
        then=lambda sent: (
            call("get_weather", city="Lisbon") if sent.json["model"] == "big" or len(sent.tools) < 3 else "Hm"
        )
    )

    run = toolrun("test", "--prompts", "-m", "big", "-m", "small", "--tool-count", "2,4", code=1)

    table = [" ".join(line.split()) for line in run.stdout.splitlines()]
    assert "big, 2 tools big, 4 tools small, 2 tools small, 4 tools" in table
    assert "pass rate 100% 100% 100% 0%" in table
    few, many = sorted({frozenset(request.tool_names) for request in server.requests}, key=len)
    assert {"get_weather"} < few < many


def test_an_endpoint_that_never_answers_is_not_the_tools_fault(toolrun, server, weather):
    server.script(then=error(401, "Bad key."))

    assert "Bad key." in toolrun("test", "--prompts", code=3).stderr


def test_prompt_tests_replay(toolrun, server, weather):
    server.script(call("get_weather", city="Lisbon"), "Sunny")
    command = ["test", "--prompts", "--repeat", "2", "--min-pass", "0.5"]

    recorded = toolrun(*command, "--record", "run.jsonl", code=0)

    assert toolrun(*command, "--replay", "run.jsonl", code=0) == recorded


def test_a_real_model_passes_a_prompt_test(toolrun, real_server):
    toolrun.tool(
        "get_weather", "true", {"city": "string"}, description="Get the weather in a city.", tests=[ASKING]
    )

    assert "1 passed" in toolrun("test", "--prompts", timeout=300, code=0).stdout


def test_a_replay_follows_the_selection_and_fails_when_it_is_stale(toolrun, server, weather):
    tests = [{"prompt": "Say hello", "expect": {"called": False}}]
    toolrun.tool("other", "true", tests=tests)
    server.script(call("get_weather", city="Lisbon"), "Hello")
    toolrun("test", "--prompts", "--record", "run.jsonl", code=0)

    assert "1 passed" in toolrun("test", "--prompts", "--replay", "run.jsonl", "-k", "hello", code=0).stdout
    toolrun.tool("other", "true", tests=tests, description="Changed.")
    assert "description" in toolrun("test", "--prompts", "--replay", "run.jsonl", code=3).stderr


def test_a_test_can_supply_a_variable_that_its_tool_needs(toolrun):
    tests = [
        {"args": {}, "env": {"T": "fake"}, "expect": {"equals": "fake"}},
        {"args": {}, "expect": {"error": "NOT_SET"}},
    ]
    toolrun.tool("needy", 'echo "$T"', env={"T": "${NOT_SET}"}, tests=tests)

    assert "2 passed" in toolrun("test", code=0).stdout
