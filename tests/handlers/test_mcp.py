import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import pytest
import support
from support.agents import add_agent, add_code, cast, script
from support.calls import PNG, results, run_calls
from support.cli import eventually
from support.server import call

SCRIPTED = str(Path(support.__file__).with_name("mcp_server.py"))
OPEN = {"type": "object", "additionalProperties": True}
DO = {"name": "do", "inputSchema": OPEN}
TOKEN = "token-0123456789"


def namespace(toolrun, name, mcp, **handler):
    tool = {"type": "namespace", "name": name, "description": "A server.", "handler": {"mcp": mcp, **handler}}
    toolrun.write(f"tools.d/{name}.yaml", tool)


def scripted(toolrun, tools, name="s", **handler):
    listing = toolrun.write(f"{name}.json", json.dumps(tools))
    namespace(toolrun, name, [sys.executable, SCRIPTED, str(listing)], **handler)


def returning(*content, **fields):
    return call("s__do", do="return", result={"content": list(content), **fields})


def text(value):
    return {"type": "text", "text": value}


def test_every_page_is_listed_under_safe_unique_names_that_map_back(toolrun, server):
    names = ["a.b", "a_b", "a/b", "日本", "x" * 100, "x" * 101, "plain"]
    schema = {"type": "object", "properties": {"$top": {"type": "integer"}}, "required": ["$top"]}
    scripted(toolrun, [{"name": name, "inputSchema": schema} for name in names], confirm=False)
    server.script(lambda request: [call(name, _top=1) for name in request.tool_names], "Done")

    toolrun("once", "-t", "tools.d", "go", code=0)

    assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in server.last.tool_names)
    assert server.last.tool_names[1] == "s__a_b"
    assert [json.loads(each) for each in server.last.results] == [
        {"name": name, "arguments": {"$top": 1}} for name in names
    ]
    assert toolrun.leftovers(grace=0) == []


def test_a_schema_is_mended_or_its_tool_alone_is_left_out(toolrun, server):
    word = {"type": "string"}
    schemas = {
        "bare": {},
        "sloppy": {"properties": {"a": {"type": "array", "description": None, "required": True}}},
        "unicode": {"type": "object", "properties": {"a": {"type": "string", "pattern": r"\p{L}"}}},
        "union": {
            "oneOf": [
                {"properties": {"a": word, "b": word}, "required": ["a", "b"]},
                {"properties": {"a": {"type": "integer"}}, "required": ["a"]},
            ]
        },
        "referred": {"$ref": "#/$defs/it", "$defs": {"it": {"properties": {"a": word}}}},
        "scalar": word,
        "invalid": {"type": "object", "properties": {"a": {"type": "text"}}},
        "dangling": {"type": "object", "properties": {"a": {"$ref": "#/nowhere"}}},
        "endless": {"$ref": "#"},
    }
    scripted(toolrun, [{"name": name, "inputSchema": schema} for name, schema in schemas.items()] + [{}])
    server.script("Done")

    run = toolrun("once", "-t", "tools.d", "go", code=0)

    assert {name: server.last.parameters(name)["properties"] for name in server.last.tool_names} == {
        "s__bare": {},
        "s__sloppy": {"a": {"type": "array", "items": {}}},
        "s__unicode": {"a": word},
        "s__union": {"a": {"anyOf": [word, {"type": "integer"}]}, "b": word},
        "s__referred": {"a": word},
    }
    assert server.last.parameters("s__union")["required"] == ["a"]
    assert re.findall(r"s\.(\w+) is left out", run.stderr) == ["scalar", "invalid", "dangling", "endless"]


def test_every_kind_of_result_carries_over(toolrun, server):
    image = b64encode(PNG).decode()
    scripted(toolrun, [DO], confirm=False, max_output=200)
    cases = [
        (returning(text("one"), text("two")), "one\ntwo"),
        (returning(structuredContent={"a": 1}), '{"a": 1}'),
        (returning(text('{"a":1}'), structuredContent={"a": 1}), '{"a":1}'),
        (returning(text("hi"), structuredContent={"result": "hi"}), "hi"),
        (returning(text("hi"), structuredContent={"content": [text("hi")]}), "hi"),
        (returning(text("Found one."), structuredContent={"id": 7}), 'Found one.\n{"id": 7}'),
        (returning({"type": "image", "data": image, "mimeType": "image/png"}), "[attached: image.png]"),
        (
            returning({"type": "resource", "resource": {"uri": "x:/a.png", "blob": image}}),
            "[attached: a.png]",
        ),
        (
            returning({"type": "resource", "resource": {"uri": "x:a", "text": "A"}}),
            '<resource uri="x:a">\nA\n',
        ),
        (returning({"type": "resource_link", "uri": "x:b", "name": "B"}), "[resource B: x:b]"),
        (returning({"type": "audio", "data": "", "mimeType": "audio/wav"}), "[left out: audio (audio/wav)"),
        (returning(), "success"),
        (returning(text("x" * 500)), "[incomplete"),
        (call("s__do", nothing=None), '{"name": "do", "arguments": {"nothing": null}}'),
        (returning(text("no luck"), isError=True), "s.do failed\nno luck"),
        (call("s__do", do="refuse"), "s.do failed\nIts MCP server answered with an error: no such city"),
        (returning({"type": "text"}), "s.do failed\nIts MCP server sent an answer that is not valid MCP"),
    ]
    server.script([each for each, _ in cases], "Done")

    calls = toolrun("once", "--json", "-t", "tools.d", "go", code=0).json["calls"]

    for made, (_, start) in zip(calls, cases, strict=True):
        assert made["result"].startswith(start)
        assert made["is_error"] == start.startswith("s.do failed")
    assert [each["result"] for each in calls[2:5]] == ['{"a":1}', "hi", "hi"]
    assert len(server.last.media) == 2


def test_members_are_checked_bound_and_confirmed_like_any_tool(toolrun, server):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}, "user": {"type": "string"}}}
    look = {"name": "look", "inputSchema": schema, "annotations": {"readOnlyHint": True}}
    scripted(toolrun, [look, {"name": "change", "inputSchema": schema}])
    server.script([call("s__look", n=1), call("s__look", n="one")], call("s__change"))

    run = toolrun("once", "--json", "-t", "tools.d", "--bind", "user=ada", "go", code=5)

    assert json.loads(server.last.results[0])["arguments"] == {"n": 1, "user": "ada"}
    assert [each["status"] for each in run.json["calls"][:2]] == ["ok", "invalid"]
    assert "s.change" in run.json["error"]


def test_a_server_gets_the_filtered_environment_and_its_results_are_masked(toolrun):
    scripted(toolrun, [DO], confirm=False, env={"GIVEN": "${A_TOKEN}"})

    run = toolrun("call", "-t", "tools.d", "s.do", '{"do": "report"}', env={"A_TOKEN": TOKEN}, code=0)

    assert "A_TOKEN" not in run.json["env"]
    assert run.json["env"]["GIVEN"] == "[masked:A_TOKEN]"


def test_a_server_that_dies_or_hangs_in_a_call_is_replaced_and_a_slow_one_is_kept(toolrun, server):
    scripted(toolrun, [DO], confirm=False, timeout=0.5)
    steps = ["report", "ignore", "report", "die", "report", "block", "report"]

    outcomes = results(toolrun, server, *(call("s__do", do=step) for step in steps))

    pids = [json.loads(each)["pid"] for each in outcomes[::2]]
    slow, died, hung = outcomes[1::2]
    assert slow == hung == "s.do timed out after 0.5 s and was stopped"
    assert "killed by signal 9" in died and died.endswith("out of memory")
    assert pids[0] == pids[1] and len(set(pids)) == 3
    assert toolrun.read("cancelled") == ""
    assert toolrun.leftovers() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_progress_is_live_and_a_busy_server_does_not_outlive_toolrun(toolrun, server, number):
    scripted(toolrun, [DO], confirm=False, parallel=True)
    server.script([call("s__do", do="progress")])
    process = toolrun.start("once", "--events", "-t", "tools.d", "go")
    assert process.await_event("call_output")["text"] == "1 of 2\n"

    process.send_signal(number)

    assert process.finish().code in (130, -9)
    assert toolrun.leftovers() == []


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["no-such-server"], "could not start: no-such-server: No such file"),
        (["sh", "-c", "seq 9999 >&2; echo bad token $GIVEN >&2; exit 3"], "9999\nbad token [masked:A_TOKEN]"),
        (["sh", "-c", "trap '' TERM; echo waiting >&2; sleep 600"], "did not answer within 10 s"),
    ],
)
def test_a_server_that_does_not_start_stops_the_run_and_the_other_servers(toolrun, command, expected):
    namespace(toolrun, "broken", command, env={"GIVEN": "${A_TOKEN}"}, timeout=1)
    scripted(toolrun, [DO])

    run = toolrun("once", "-t", "tools.d", "go", env={"A_TOKEN": TOKEN}, code=2)

    assert "broken.yaml" in run.stderr
    assert expected in run.stderr and len(run.stderr) < 3000
    assert toolrun.leftovers() == []


def test_a_server_that_has_no_handshake_works_too(toolrun):
    scripted(toolrun, [DO], confirm=False, env={"NO_HANDSHAKE": "1"})

    assert toolrun("call", "-t", "tools.d", "s.do", code=0).json == {"name": "do", "arguments": {}}
    assert toolrun.leftovers(grace=0) == []


def test_servers_start_side_by_side(toolrun):
    toolrun.write("tools.json", json.dumps([DO]))
    for name, redirect in (("a", "mkfifo meet || :; echo > meet"), ("b", "mkfifo meet || :; cat meet >&2")):
        namespace(
            toolrun, name, ["sh", "-c", f'{redirect}; exec "$@"', "-", sys.executable, SCRIPTED, "tools.json"]
        )

    listing = toolrun("list", "-t", "tools.d", code=0).stdout

    assert "a.do" in listing and "b.do" in listing


def test_the_sdk_is_needed_only_for_mcp(toolrun, server):
    toolrun.write("old/mcp-1.9.dist-info/METADATA", "Name: mcp\nVersion: 1.9\n")
    toolrun.write("old/mcp.py", "raise SystemExit('imported')")
    toolrun.tool("plain", "echo hi")
    assert results(toolrun, server, "plain", env={"PYTHONPATH": "old"}) == ["hi\n"]
    scripted(toolrun, [DO])

    for command in (["list"], ["mcp", "serve"]):
        assert "toolrun[mcp]" in toolrun(*command, "-t", "tools.d", env={"PYTHONPATH": "old"}, code=2).stderr


HTTP_SERVER = """
import socket, sys, uvicorn
from mcp.server.mcpserver import MCPServer

server = MCPServer("sums")

@server.tool()
def add(a: int, b: int) -> int:
    return a + b

@server.tool()
def large() -> str:
    return "x" * 2_000_000

app = server.streamable_http_app()

async def guarded(scope, receive, send):
    if scope["type"] == "http" and (b"authorization", b"Bearer token-0123456789") not in scope["headers"]:
        await send({"type": "http.response.start", "status": 401, "headers": []})
        return await send({"type": "http.response.body"})
    await app(scope, receive, send)

uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run([socket.socket(fileno=int(sys.argv[1]))])
"""


def test_a_server_over_http_gets_its_headers_and_may_restart(toolrun, server, dead_url):
    def start():
        command = [sys.executable, "-c", HTTP_SERVER, str(listener.fileno())]
        return toolrun.start(command=command, pass_fds=[listener.fileno()], stdout=subprocess.DEVNULL)

    def restart_then_call(request):
        first.kill()
        first.wait()
        started.append(start())
        return call("web__add", a=3, b=4)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        namespace(toolrun, "web", url, headers={"Authorization": "Bearer ${WEB}"}, confirm=False)
        first, started = start(), []
        server.script([call("web__add", a=1, b=2), call("web__large")], restart_then_call, "Done")

        toolrun("once", "-t", "tools.d", "go", env={"WEB": TOKEN, "HTTP_PROXY": dead_url}, code=0)
        refused = toolrun("list", "-t", "tools.d", env={"WEB": "wrong"}, code=2)
        started[0].kill()
        started[0].wait()
    unreachable = toolrun("list", "-t", "tools.d", env={"WEB": TOKEN}, code=2)

    assert server.last.results[::2] == ["3", "7"]
    assert "2,000,000 characters" in server.last.results[1]
    assert "HTTP 401" in refused.stderr
    assert "could not be reached" in unreachable.stderr


SDK_SERVER = """
import socket, sys, uvicorn
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("sums")

@server.tool()
async def unlock(ctx: Context) -> str:
    server.add_tool(lambda: "open", name="late")
    await ctx.session.send_tool_list_changed()
    return "unlocked"

@server.tool()
def add(a: int, b: int) -> int:
    return a + b

app = getattr(server, sys.argv[2])()
uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([socket.socket(fileno=int(sys.argv[1]))])
"""


@pytest.mark.parametrize(("app", "route"), [("sse_app", "sse"), ("streamable_http_app", "mcp")])
def test_either_http_transport_works_and_may_change_and_restart(toolrun, server, app, route):
    def start():
        command = [sys.executable, "-c", SDK_SERVER, str(listener.fileno()), app]
        started.append(toolrun.start(command=command, pass_fds=[listener.fileno()]))

    def restart_then_call(request):
        started[0].kill()
        started[0].wait()
        start()
        return call("web__add", a=3, b=4)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        started, env = [], {"PORT": listener.getsockname()[1], "ROUTE": route}
        namespace(toolrun, "web", "http://127.0.0.1:${PORT}/${ROUTE}", confirm=False)
        start()
        server.script(call("web__unlock"), call("web__late"), restart_then_call, "Done")

        toolrun("once", "go", env=env, code=0)
        astray = toolrun("list", env=env | {"ROUTE": f"no?key={TOKEN}"}, code=2)
        started[1].kill()
        started[1].wait()

    assert server.last.results == ["unlocked", "open", "7"]
    assert server.last.tool_names == ["web__unlock", "web__add"]
    assert "HTTP 404" in astray.stderr
    assert TOKEN not in astray.stderr


def test_a_url_names_the_variable_that_it_lacks(toolrun):
    namespace(toolrun, "web", "${WEB_URL}")
    assert "needs the environment variable WEB_URL" in toolrun("list", code=2).stderr
    assert "must start with http" in toolrun("list", env={"WEB_URL": "nonsense"}, code=2).stderr

    namespace(toolrun, "web", "http://127.0.0.1:1/${input:team}")
    assert "cannot fill in ${input:team}" in toolrun("validate", code=1).stdout


def taking(name, **properties):
    schema = {key: {"type": kind} for key, kind in properties.items()}
    return {"name": name, "inputSchema": {"type": "object", "properties": schema}}


def test_tools_that_a_server_announces_are_offered_under_the_usual_checks(toolrun, server, api):
    scripted(toolrun, [DO, taking("new_gone", user="string")], confirm=False)
    later = [DO, taking("new", user="string", n="integer"), taking("hidden"), taking("new_odd", user="array")]
    calls = [call("s__new", n=1, user="eve"), call("s__new", n=[]), call("s__hidden"), call("s__new_gone")]
    server.script(call("s__do", do="change", tools=later), calls, "Done")

    run = toolrun("once", "go", "--only", "s.do", "--only", "s.new*", "--bind", "user=ada", code=0)

    assert server.last.tool_names == ["s__do", "s__new"]
    ran, invalid, hidden, gone = server.last.results[1:]
    assert json.loads(ran)["arguments"] == {"n": 1, "user": "ada"}
    assert ("integer" in invalid, "not allowed" in hidden, "no such tool" in gone) == (True, True, True)
    assert run.stderr.count("s.new_odd is left out") == 1


def test_an_announced_tool_needs_approval_and_stays_for_the_next_prompt(toolrun, server):
    scripted(toolrun, [DO])
    change = call("s__do", do="change", tools=[DO, taking("wipe")])
    server.script(change, "Done", call("s__wipe"))

    run = toolrun("chat", "--approve", "s.do", stdin="one\n/tools\ntwo\n", code=5)

    assert re.search(r"on +s\.wipe", run.stdout + run.stderr)


def test_a_server_with_no_handshake_is_asked_for_its_announcements(toolrun, server):
    def once_it_listens(request):
        eventually(lambda: toolrun.read("listening") is not None)
        return call("s__do", do="change", tools=[DO, taking("new")])

    scripted(toolrun, [DO], confirm=False, env={"NO_HANDSHAKE": "1", "LIST_CHANGED": "1"})
    server.script(once_it_listens, "Done")

    toolrun("once", "go", code=0)

    assert server.last.tool_names == ["s__do", "s__new"]


def test_instructions_join_the_description_once(toolrun, server, api):
    scripted(toolrun, [DO, taking("other")], env={"INSTRUCTIONS": "Call do first."})
    server.script("Done")

    toolrun("once", "go", code=0)

    assert server.last.body.count(rb"A server.\n\nCall do first.") == 1


def test_chat_opens_without_a_server_that_does_not_start_and_reload_tries_again(toolrun, server):
    def mend(request):
        toolrun.write("later.json", json.dumps([DO]))
        return "One"

    scripted(toolrun, [DO], name="good")
    namespace(
        toolrun,
        "late",
        ["sh", "-c", 'test -f later.json && exec "$@"', "-", sys.executable, SCRIPTED, "later.json"],
    )
    namespace(toolrun, "unset", "${NOT_SET}")
    server.script(mend, call("late__do"), "Two")

    run = toolrun("chat", "--approve", "late.do", stdin="one\n/reload\ntwo\n", code=0)

    assert run.stderr.count('the MCP server "late" exited') == 1
    assert "/reload tries again" in run.stderr
    assert [each.tool_names for each in server.requests[:2]] == [["good__do"], ["good__do", "late__do"]]
    assert json.loads(server.last.results[0])["name"] == "do"


def third_party(variable):
    if variable not in os.environ:
        pytest.skip(f"set {variable} to the command that starts that server")
    return shlex.split(os.environ[variable])


def test_the_reference_time_server(toolrun, server):
    namespace(toolrun, "time", third_party("TOOLRUN_TEST_MCP_TIME"))
    convert = call("time__convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")

    good, bad = run_calls(toolrun, server, convert, call("time__get_current_time", timezone="Moon/Base"))

    assert "T21:00:00+09:00" in good["result"]
    assert bad["status"] == "error" and "Moon/Base" in bad["result"]


def test_the_reference_filesystem_server(toolrun, server):
    namespace(toolrun, "fs", [*third_party("TOOLRUN_TEST_MCP_FILESYSTEM"), str(toolrun.cwd)])
    note, image = str(toolrun.cwd / "note.txt"), str(toolrun.write("dot.png", PNG))
    write, read = call("fs__write_file", path=note, content="héllo"), call("fs__read_text_file", path=note)
    server.script([write, read, call("fs__read_media_file", path=image)], "Done")

    run = toolrun("once", "--json", "-t", "tools.d", "--approve", "fs.write_file", "go", code=0)

    assert [each["result"] for each in run.json["calls"][1:]] == ["héllo", "[attached: image.png]"]
    assert len(server.last.media) == 1
    assert toolrun.leftovers() == []


def test_a_script_that_calls_a_server_replays_with_no_server(toolrun, server):
    scripted(toolrun, [DO], confirm=False)
    add_code(toolrun, "s.*")
    add_agent(toolrun, "helper", tools=["run_code"])
    result = {"content": [text("Saved")]}
    server.script(then=cast(helper=[script(f"print(await s.do(do='return', result={result}))")]))
    toolrun("once", "--agent", "helper", "--record", "run.jsonl", "go", code=0)
    namespace(toolrun, "s", ["no-such-program"], confirm=False)

    replay = toolrun("once", "--agent", "helper", "--replay", "run.jsonl", "--replay-results", "go", code=0)

    assert replay.stdout.startswith("Saved")


@pytest.mark.parametrize(
    ("texts", "structured", "value"),
    [
        ([], {"result": []}, []),
        (['{"id": 1}'], {"result": [{"id": 1}]}, [{"id": 1}]),
        (["a", "b"], {"result": ["a", "b"]}, ["a", "b"]),
        ([], {"items": []}, {"items": []}),
        (["The page"], {"status": 200}, 'The page\n{"status": 200}'),
        (['{"n": 1}'], {"n": 1}, {"n": 1}),
        (["hello"], {"result": "hello"}, "hello"),
        ([TOKEN], {"result": [TOKEN]}, ["[masked:MY_TOKEN]"]),
    ],
)
def test_a_script_gets_the_structured_content(toolrun, texts, structured, value):
    scripted(toolrun, [DO], confirm=False)
    add_code(toolrun, "s")
    result = {"content": [*map(text, texts)], "structuredContent": structured}
    code = f"code=print(json.dumps([await s.do(do='return', result={result!r})]))"

    assert toolrun("call", "run_code", code, env={"MY_TOKEN": TOKEN}, code=0).json == [value]
