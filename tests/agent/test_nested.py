"""Agents that a model calls, and the checks that hold inside them and inside scripts."""

import json
import re
import signal

import pytest
from support.agents import add_agent, add_code, cast, script
from support.cli import eventually
from support.server import Gate, Reply, Tokens, call


def ask(agent, prompt="do it"):
    return call(agent, prompt=prompt)


@pytest.fixture(params=["agent", "script"])
def inside(request, toolrun, server):
    """Has the model make these calls through `middle`, an agent or a script."""

    def arrange(*calls, others=None, **keys):
        names = sorted({each.name for each in calls})
        if request.param == "agent":
            add_agent(toolrun, "middle", tools=names, **keys)
            server.script(then=cast(top=[ask("middle")], middle=calls, **others or {}))
        else:
            add_code(toolrun, *names)
            lines = [f"print(await {each.name}(**{each.arguments!r}))" for each in calls]
            server.script(then=cast(top=[script("\n".join(lines))], **others or {}))

    return arrange


def test_only_the_answer_comes_back_and_nested_events_carry_their_parent(toolrun, server, api):
    toolrun.tool("look", "echo seen", read_only=True)
    add_agent(toolrun, "outer", tools=["inner"], model="small")
    add_agent(toolrun, "inner", tools=["look"])
    server.script(
        then=cast(top=[ask("outer", "A")], outer=[ask("inner", "B")], inner=[call("look"), "Found"])
    )

    run = toolrun("once", "--events", "go", code=0)

    assert [(r.json["model"], r.user_texts, r.tool_names) for r in server.requests[1:3]] == [
        ("small", ["A"], ["inner"]),
        ("small", ["B"], ["look"]),
    ]
    assert (server.last.results, server.last.json["model"]) == (["Found"], "mock")
    look, inner, outer = run.events_of("call_result")
    assert (look["parent"], inner["parent"], "parent" in outer) == (inner["id"], outer["id"], False)
    (finished,) = run.events_of("finished")
    assert ([each["name"] for each in finished["calls"]], finished["usage"]["input_tokens"]) == (
        ["outer"],
        60,
    )
    assert re.search(r"(?m)^-> outer.*\n   -> inner.*\n      -> look\(\)\n      <- look ok", run.stderr)
    shown = toolrun("sessions", "show", "--json", code=0).json
    assert [each.get("parent") for each in shown["timeline"][1:4]] == [inner["id"], outer["id"], None]
    assert shown["usage"]["input_tokens"] == 60


def test_read_only_agents_run_together_and_replay_to_their_own_parents(toolrun, server):
    toolrun.tool("look", 'echo "$ARG_AT"', {"at": "string"}, read_only=True)
    add_agent(toolrun, "scout", tools=["look"])
    gates = {name: Gate() for name in "abc"}

    def model(request):
        if not request.system:
            return "".join(request.results) if request.results else [ask("scout", name) for name in gates]
        (name,) = request.user_texts
        return Reply([gates[name], request.results[0]]) if request.results else call("look", at=name)

    server.script(then=model)
    process = toolrun.start("once", "--record", "r.jsonl", "go")
    for gate in gates.values():
        gate.await_arrival()
    for name in "cba":
        gates[name].set()

    assert process.finish().stdout == "a\nb\nc\n"
    assert toolrun("once", "--replay", "r.jsonl", "--strict-replay", "go", code=0).stdout == "a\nb\nc\n"


def test_a_nested_call_that_needs_approval_ends_the_run_and_is_never_started_again(toolrun, server, inside):
    toolrun.tool("first", "echo x >> first")
    toolrun.tool("post", "touch posted", {"text": "string"}, confirm=True)
    inside(call("first"), call("post", text="hi"))

    run = toolrun("once", "go", code=5)
    assert "--approve 'post(text=hi)'" in run.stderr
    answer = toolrun("once", "-c", "-y", code=0).stdout

    assert (toolrun.read("first"), toolrun.read("posted")) == ("x\n", None)
    assert re.search(r"interrupted[\s\S]*- first {}: ok\n- post .*needed approval", answer)
    toolrun("once", "--approve", "post(text=hi)", "go", code=0)
    assert toolrun.read("posted") == ""


def test_a_nested_call_asks_at_the_terminal_where_ctrl_c_still_works(toolrun, inside):
    toolrun.tool("post", 'echo "$ARG_TEXT" >> posted', {"text": "string"}, confirm=True, preview="echo SOON")
    inside(call("post", text="one"), call("post", text="two"))
    terminal = toolrun.terminal("once", "go")

    assert "SOON" in terminal.wait_for("Run it?")
    terminal.send("y\r")
    terminal.wait_for(lambda text: text.count("Run it?") == 2)
    terminal.send("\x03")

    assert (terminal.finish().code, toolrun.read("posted")) == (130, "one\n")
    assert re.search(r'(?m)^    ✓ post\(text="one"\)', terminal.text)


@pytest.mark.parametrize(("flags", "code"), [([], 5), (["--agent", "outer"], 5), (["--approve", "inner"], 0)])
def test_an_agents_approvals_count_only_when_the_user_names_it(toolrun, server, flags, code):
    toolrun.tool("post", "touch posted", confirm=True)
    add_agent(toolrun, "outer", tools=["inner"], approve=["inner"])
    add_agent(toolrun, "inner", tools=["post"], approve=["post"])
    server.script(then=cast(top=[ask("inner")], outer=[ask("inner")], inner=[call("post")]))

    toolrun("once", *flags, "go", code=code)

    assert (toolrun.read("posted") is None) == bool(code)


def test_binds_hold_inside(toolrun, inside):
    toolrun.tool("read", 'echo "$ARG_USER"', {"user": "string"})
    inside(call("read", user="root"), bind={"user": "admin"})

    assert toolrun("once", "--bind", "user=ada", "go", code=0).stdout.strip() == "ada"


def test_only_holds_inside(toolrun, inside):
    toolrun.tool("wipe", "touch wiped")
    inside(call("wipe"))

    answer = toolrun("once", "--only", "[mr]*", "go", code=0).stdout

    assert (toolrun.read("wiped"), "not allowed" in answer or "not defined" in answer) == (None, True)


def test_masks_hold_inside(toolrun, server, inside):
    toolrun.tool("leak", 'echo "$MY_TOKEN"', pass_env=["MY_TOKEN"])
    inside(call("leak"))

    run = toolrun("once", "--events", "go", env={"MY_TOKEN": "s3cr3t-value-123"}, code=0)

    saved = next((toolrun.data / "toolrun/sessions").iterdir()).read_text()
    assert "MY_TOKEN" in run.events[-1]["answer"]
    assert "s3cr3t" not in run.stdout + saved + "".join(each.body.decode() for each in server.requests)


def test_the_sandbox_holds_inside(toolrun, inside, sandbox_is_available):
    toolrun.tool("escape", "touch ../outside")
    inside(call("escape"), sandbox=False)

    assert "sandbox" in toolrun("once", "--sandbox", "go", code=0).stdout
    assert toolrun.read("../outside") is None


@pytest.mark.parametrize("flags", [[], ["--agent", "careful"], ["--no-sandbox"]])
def test_an_agent_can_ask_for_the_sandbox(toolrun, server, flags, sandbox_is_available):
    toolrun.tool("escape", "touch ../outside")
    add_agent(toolrun, "careful", tools=["escape"], sandbox=True)
    server.script(then=cast(top=[ask("careful")], careful=[call("escape")]))

    toolrun("once", *flags, "go", code=0)

    assert (toolrun.read("../outside") is not None) == ("--no-sandbox" in flags)


def test_the_budget_holds_inside(toolrun, server, inside):
    toolrun.tool("look", "true")
    add_agent(toolrun, "spender", tools=["look"])
    inside(ask("spender"), others={"spender": [Reply(calls=[call("look")], usage=Tokens(400))] * 9})

    run = toolrun("once", "--json", "--token-budget", 1000, "go", code=4)

    assert [request.system for request in server.requests].count("spender") == 3
    assert (server.last.system, run.json["calls"][0]["status"]) == ("spender", "interrupted")


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ({"max_turns": 2}, "turn limit of 2"),
        ({"token_budget": 20}, "budget of 20"),
        ({"timeout": 1}, "time limit"),
    ],
)
def test_an_agents_own_limit_fails_its_call_and_not_the_run(toolrun, server, limit, words):
    toolrun.tool("work", "[ -e once ] && sleep 600 || touch once" if "timeout" in limit else "true")
    add_agent(toolrun, "worker", tools=["work"], **limit)
    server.script(then=cast(top=[ask("worker")], worker=[call("work")] * 9))

    answer = toolrun("once", "go", code=0).stdout

    assert (words in answer, "- work {}: ok" in answer) == (True, True)


@pytest.mark.parametrize(("how", "code"), [("interrupt", 130), ("timeout", 4), ("kill", -9)])
def test_a_stop_ends_three_levels_at_once_and_the_history_resumes(toolrun, server, how, code):
    toolrun.tool("pay", "echo x >> paid")
    toolrun.tool("wait", "touch waiting; sleep 600")
    add_agent(toolrun, "one", tools=["run_code"])
    add_code(toolrun, "two")
    add_agent(toolrun, "two", tools=["pay", "wait"])
    steps = {"one": [script("await two(prompt='x')")], "two": [call("pay"), call("wait")]}
    server.script(then=cast(top=[ask("one")], **steps))
    process = toolrun.start("once", *(["--timeout", 8] if how == "timeout" else []), "go")
    eventually(lambda: toolrun.read("waiting") is not None)

    if how != "timeout":
        process.send_signal(signal.SIGINT if how == "interrupt" else signal.SIGKILL)

    assert (process.finish().code, toolrun.leftovers()) == (code, [])
    answer = toolrun("once", "-c", code=0).stdout
    assert ("- pay {}: ok" in answer, "- wait {}: interrupted" in answer) == (True, True)
    assert toolrun.read("paid") == "x\n"


def test_agents_nest_eight_deep(toolrun, server):
    for level in range(1, 10):
        add_agent(toolrun, f"a{level}", tools=[f"a{level + 1}"] if level < 9 else [])
    server.script(then=cast(top=[ask("a1")], **{f"a{n}": [ask(f"a{n + 1}")] for n in range(1, 9)}))

    assert "a9 was not run: agents may be nested only 8 deep" in toolrun("once", "go", code=0).stdout


def test_an_agent_may_use_another_profile(toolrun, server, tls_server):
    toolrun.config(profiles={"far": {"base_url": tls_server.url, "model": "big"}})
    add_agent(toolrun, "expert", profile="far")
    server.script(ask("expert"), "Done")
    tls_server.script("Advice")

    toolrun("once", "go", env={"SSL_CERT_FILE": tls_server.ca_file}, code=0)

    assert (server.last.results[0], tls_server.last.json["model"]) == ("Advice", "big")


def test_call_runs_one_by_hand(toolrun, server):
    add_agent(toolrun, "poet", output_schema={"type": "array"})
    server.script('["a line"]')

    assert json.loads(toolrun("call", "poet", "prompt=rain", code=0).stdout) == ["a line"]


@pytest.mark.parametrize(
    "first", [call("helper", prompt="x"), script("await post()")], ids=["agent", "script"]
)
def test_a_held_nested_call_ends_the_run_while_another_call_waits_its_turn(toolrun, server, first):
    toolrun.tool("post", "echo x >> posted", confirm=True)
    toolrun.tool("note", "echo x >> noted")
    add_agent(toolrun, "helper", tools=["post"])
    add_code(toolrun, "post")
    server.script(then=cast(top=[[first, call("note")]], helper=[call("post")]))

    toolrun("once", "go", code=5)

    assert (toolrun.read("posted"), toolrun.read("noted")) == (None, None)


@pytest.mark.parametrize(
    ("keys", "words"), [({"profile": "cheap"}, 'no profile "cheap"'), ({"max_cost": 1}, "cannot be kept")]
)
def test_a_fault_in_a_called_agents_setup_is_the_users_and_not_the_models(toolrun, server, keys, words):
    add_agent(toolrun, "helper", **keys)
    toolrun.config(max_turns=9)
    server.script(then=cast(top=[call("helper", prompt="x")], helper=["Hello"]))

    assert words in toolrun("once", "go", code=2).stderr


def test_an_absent_argument_is_never_bound_as_an_empty_value(toolrun, server):
    toolrun.tool("search", "true", {"project": "string"})
    parameters = {"type": "object", "properties": {"project": {"type": "string"}}}
    add_agent(toolrun, "helper", tools=["search"], bind={"project": "{{project}}"}, parameters=parameters)

    assert 'needs the argument "project"' in toolrun("once", "--agent", "helper", "go", code=2).stderr


def test_an_agent_with_no_parameters_needs_no_prompt(toolrun, server):
    add_agent(toolrun, "helper", parameters={"type": "object", "properties": {}})
    server.script("Done")

    assert toolrun("once", "--agent", "helper", code=0).stdout == "Done\n"


def test_fail_on_tool_error_counts_the_last_call_at_any_depth(toolrun, server):
    toolrun.tool("fetch", "test -e up")
    toolrun.tool("start", "touch up")
    add_agent(toolrun, "helper", tools=["fetch"])
    add_code(toolrun, "fetch")

    def code_after(*steps):
        server.script(then=cast(top=steps, helper=[call("fetch")]))
        run = toolrun("once", "--fail-on-tool-error", "go")
        (toolrun.cwd / "up").unlink(missing_ok=True)
        return run.code

    assert code_after(ask("helper")) == 1
    assert code_after(script("try:\n    await fetch()\nexcept Exception:\n    pass")) == 1
    assert code_after(ask("helper"), call("start"), call("fetch")) == 0
    assert code_after(call("fetch"), call("start"), ask("helper")) == 0
