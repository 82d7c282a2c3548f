"""`--agent`: an agent that the user names."""

import json

import jsonschema
import pytest
import yaml
from support.agents import add_agent
from support.server import Reply, Server, Tokens, call

TICKET = {
    "type": "object",
    "properties": {
        "ticket": {"type": "integer", "description": "Its number."},
        "note": {"type": "string", "description": "Anything else."},
    },
    "required": ["ticket"],
}


@pytest.fixture
def triage(toolrun):
    toolrun.tool("label", 'echo "$ARG_ID $ARG_AS" >> labels', {"id": "integer", "as": "string"}, confirm=True)
    toolrun.tool("close", "touch closed")

    def write(**keys):
        usual = {"parameters": TICKET, "prompt": "Triage {{ticket}}.", "tools": ["label"]}
        return add_agent(toolrun, "triage", **usual | keys)

    return write


def test_the_file_gives_the_prompts_tools_binds_and_approvals(toolrun, server, api, triage):
    triage(system="Mind {{ ticket }}.", bind={"id": "{{ticket}}"}, approve=["label(as=u*)"], temperature=0.5)
    server.script([call("label", id=9, **{"as": "urgent"}), call("close")], "Done")

    arguments = ["--arg", "ticket=7", "--arg", "note={{ticket}}"]
    run = toolrun("once", "--agent", "triage", *arguments, "Be kind.", stdin="piped", code=0)

    assert (run.stdout, toolrun.read("labels"), toolrun.read("closed")) == ("Done\n", "7 urgent\n", None)
    assert (server.last.system, server.last.tool_names) == ("Mind 7.", ["label"])
    assert server.last.user_texts == ["Triage 7.\n\nnote: {{ticket}}\n\nBe kind.\n\npiped"]
    assert (list(server.last.parameters("label")["properties"]), server.last.json["temperature"]) == (
        ["as"],
        0.5,
    )


def test_a_flag_beats_the_file_and_the_file_beats_the_configuration(toolrun, server, triage):
    triage(model="own", max_tokens=50, max_turns=1, bind={"id": 1}, approve=["label"])
    toolrun.config(max_tokens=99, system="configured", max_turns=9)
    toolrun.write("system.md", b"\xef\xbb\xbffrom a\r\nfile")
    server.script(then=call("label", **{"as": "x"}))
    agent = ["once", "--agent", "triage", "--arg", "ticket=7"]

    toolrun(*agent, code=4)
    assert [(r.json["model"], r.json["max_tokens"], r.system) for r in server.requests] == [
        ("own", 50, "triage")
    ]

    flags = [
        "-m",
        "other",
        "--max-tokens",
        7,
        "--system-file",
        "system.md",
        "--max-turns",
        2,
        "--bind",
        "id=2",
    ]
    toolrun(*agent, *flags, code=4)
    assert (server.last.json["model"], server.last.json["max_tokens"]) == ("other", 7)
    assert (server.last.system, toolrun.read("labels")) == ("from a\nfile", "1 x\n2 x\n2 x\n")


def test_an_agent_gains_no_rights(toolrun, server, triage):
    triage(tools=["label", "close"], token_budget=10**6)
    toolrun.config(token_budget=100)
    server.script(Reply(calls=[call("close")], usage=Tokens(100)))

    run = toolrun("once", "--agent", "triage", "--arg", "ticket=7", "--only", "label", code=4)

    assert (server.last.tool_names, toolrun.read("closed")) == (["label"], None)
    assert "budget of 100 tokens" in run.stderr


def test_one_file_runs_for_two_users_with_their_own_endpoints(toolrun, server):
    toolrun.write("team/prompts/critic.md", "You criticise.")
    toolrun.write("team/look.yaml", {"description": "Look.", "handler": {"shell": "true"}})
    toolrun.write(
        "team/critic.yaml",
        {"type": "agent", "system_file": "prompts/critic.md", "prompt": "On: {{prompt}}", "tools": "look"},
    )
    with Server() as other:
        for endpoint, api in ((server, "chat"), (other, "messages")):
            endpoint.script("Done")
            flags = ["--base-url", endpoint.url, "--api", api]

            toolrun("once", "--agent", "team/critic.yaml", *flags, "my text", code=0)

            asked = endpoint.last
            assert (asked.system, asked.user_texts, asked.tool_names) == (
                "You criticise.",
                ["On: my text"],
                ["look"],
            )


def test_a_session_restores_the_agent_but_not_its_approvals(toolrun, server, triage):
    triage(approve=["label"], bind={"id": "{{ticket}}"})
    server.script("First", call("label", **{"as": "x"}), "Done")
    toolrun("once", "--agent", "triage", "--arg", "ticket=7", code=0)

    toolrun("once", "-c", "And now?", code=5)
    toolrun("once", "-c", "--agent", "triage", code=0)

    assert (server.last.user_texts, server.last.system) == (["Triage 7.", "And now?"], "triage")
    assert (server.last.tool_names, toolrun.read("labels")) == (["label"], "7 x\n")


def test_chat_opens_with_the_agents_prompt_and_reloads_its_file(toolrun, server, triage):
    triage()
    server.script(lambda request: triage(system="edited") and "First", "Second")

    run = toolrun("chat", "--agent", "triage", "--arg", "ticket=7", stdin="/reload\nmore\n", code=0)

    assert run.stdout == "First\nSecond\n"
    assert (server.last.user_texts, server.last.system) == (["Triage 7.", "more"], "edited")


def test_the_python_api_runs_one(open_agent, server, triage):
    triage(output_schema={"type": "object", "properties": {"label": {"type": "string"}}})
    server.script('{"label": "urgent"}')

    assert open_agent(agent="triage", arg={"ticket": 7}).run().answer == {"label": "urgent"}
    assert server.last.user_texts == ["Triage 7."]


def test_an_agents_answer_is_printed_as_json_under_its_own_schema(toolrun, server, triage):
    toolrun.write("tools.d/_answer.json", '{"type": "object"}')
    triage(output_schema="_answer.json")
    server.script('```json\n{"label": "urgent"}\n```')

    assert toolrun("once", "--agent", "triage", "--arg", "ticket=7", code=0).json == {"label": "urgent"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--agent", "triag"], 'there is no agent "triag"; did you mean "triage"?'),
        (["--agent", "label"], "the agents: triage"),
        (["--agent", "tools.d/label.yaml"], "holds no agents"),
        (["--agent", "triage"], "--arg NAME=VALUE"),
        (["--agent", "triage", "--arg", "ticket=seven"], '"ticket" must be an integer'),
        (["--arg", "ticket=7"], "--arg needs --agent"),
        (["-t", "tools.d/triage.yaml"], 'names "label", which matches no tool'),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(toolrun, server, triage, arguments, words):
    triage()

    assert words in toolrun("once", *arguments, "go", code=2).stderr
    assert server.requests == []


@pytest.mark.parametrize(
    ("line", "rule", "column", "words"),
    [
        ("tools: [label, lable]", "unknown-tool", 16, 'did you mean "label"?'),
        ("tools: [triage]", "cycle", 8, "triage -> triage"),
        ("tools: [other]", "cycle", 8, "triage -> other -> triage"),
        ("prompt: See {{tikcet}}", "bad-value", 9, "{{tikcet}} is no parameter"),
        ("approve: [close]", "unknown-tool", 11, "not among this agent's tools"),
        ("approve: ['label(nmae=x)']", "unknown-parameter", 11, 'no parameter "nmae"'),
        ("approve: [label(id=1, as=x)]", "bad-value", 11, "in quotes"),
        ("bind: {di: 1}", "unknown-parameter", 12, 'no parameter "di"'),
        ("base_url: http://localhost", "unknown-key", 1, "each user's own configuration"),
        ("system_file: gone.md", "bad-value", 14, "cannot read"),
        ("tests: [{given: {close: ok}}]", "unknown-tool", 25, '"close" is not among'),
    ],
)
def test_validate_points_at_a_mistake(toolrun, triage, line, rule, column, words):
    add_agent(toolrun, "other", tools=["triage"])
    tools = "" if line.startswith("tools") else "tools: [label]\n"
    toolrun.write("tools.d/triage.yaml", f"type: agent\n{line}\n{tools}description: Triage.\n")

    report = toolrun("validate", code=1).stdout

    found = [
        each for each in report.splitlines() if each.startswith(f"tools.d/triage.yaml:2:{column}: error")
    ]
    assert (words in found[0], found[0].endswith(f"[{rule}]")) == (True, True)


def test_list_show_completion_and_the_editors_schema_know_it(toolrun, triage):
    file = triage(tests=[{"args": {"ticket": 7}, "given": {"label": "ok"}, "expect": {"calls": ["label"]}}])
    asking = {"_TOOLRUN_COMPLETE": "complete_bash", "COMP_WORDS": "toolrun once --agent ", "COMP_CWORD": 3}
    schema = toolrun("schema", code=0).json

    listed = {row["name"]: row for row in toolrun("list", "--json", code=0).json["tools"]}
    assert (listed["triage"]["handler"], listed["triage"]["read_only"]) == ("agent", False)
    assert json.loads(toolrun("show", "triage", code=0).stdout)["function"]["parameters"] == TICKET
    assert toolrun(env=asking, code=0).stdout.split() == ["triage"]
    jsonschema.validate(yaml.safe_load(file.read_text()), schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid({"type": "agent", "max_truns": 3})


def test_validate_asks_for_a_tests_arguments_only_where_the_run_would_lack_a_prompt(toolrun):
    bare = {"expect": {"contains": "Done"}}
    add_agent(toolrun, "whole", prompt="Tidy up.", tests=[bare])
    add_agent(toolrun, "told", prompt="Tidy {{prompt}}.", tests=[bare | {"prompt": "the desk"}])
    add_agent(toolrun, "gap", prompt="Tidy {{prompt}}.", tests=[bare])
    add_agent(toolrun, "silent", tests=[bare])

    lines = toolrun("validate", code=1).stdout.splitlines()

    faulty = {line.partition(":")[0] for line in lines if line.endswith("[bad-test]")}
    assert faulty == {"tools.d/gap.yaml", "tools.d/silent.yaml"}


def test_a_namespace_that_is_not_loaded_is_one_error_however_often_it_is_used(toolrun):
    test = {"given": {"desk.get": "ok"}, "expect": {"calls": ["desk.get"]}}
    file = add_agent(toolrun, "triage", prompt="Go.", tools=["desk"], approve=["desk.label"], tests=[test])

    report = toolrun("validate", file, code=1).stdout

    assert report.count("[unknown-tool]") == 1
    assert 'no tool is called "desk"' in report


def test_from_another_folder_the_hint_says_how_to_load_the_agent(toolrun, triage):
    triage()

    stderr = toolrun("once", "--agent", "triage", cwd=toolrun.home, code=2).stderr

    assert "name its file, or its folder with" in stderr
