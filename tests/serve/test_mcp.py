import asyncio
import json
import shutil
import signal
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters
from support.agents import add_agent
from support.calls import PNG
from support.cli import eventually

EXAMPLES = Path(__file__).parents[2] / "tools.d"


def talk(toolrun, conversation, *flags, mode="auto"):
    """Run `conversation(client)` with the official SDK's client."""
    arguments = ["-m", "toolrun", "mcp", "serve", "-t", "tools.d", *flags]
    command = StdioServerParameters(command=sys.executable, args=arguments, env=toolrun.env, cwd=toolrun.cwd)

    async def run():
        async with Client(command, mode=mode) as client:
            await conversation(client)

    asyncio.run(run())


async def outcome(client, name, /, **arguments):
    result = await client.call_tool(name, arguments)
    return result.is_error, result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdk_client_lists_and_calls_the_example_tools(toolrun, mode):
    shutil.copytree(EXAMPLES, toolrun.cwd / "tools.d")
    toolrun.write("dot.png", PNG)
    toolrun.write("paper.pdf", b"%PDF-1.4")
    toolrun.tool("slow", "sleep 600", timeout=0.2)
    toolrun.tool("paper", "echo paper.pdf", {"type": "object", "properties": {"any": True}}, returns="files")

    async def conversation(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["read_file"].annotations.read_only_hint is True
        assert tools["create_file"].annotations.read_only_hint is False
        assert "start: sum" in tools["calculator"].description

        assert await outcome(client, "calculator", input="6 * 7") == (False, "42")
        image = (await client.call_tool("view_image", {"path": "dot.png"})).content[1]
        assert (image.mime_type, b64decode(image.data)) == ("image/png", PNG)
        assert b64decode((await client.call_tool("paper")).content[1].resource.blob) == b"%PDF-1.4"
        assert await outcome(client, "slow") == (True, "slow timed out after 0.2 s and was stopped")
        failed, text = await outcome(client, "view_image", pth="dot.png")
        assert failed and '"path"' in text
        with pytest.raises(MCPError, match="no tool named"):
            await client.call_tool("nothing")

        failed, text = await outcome(client, "run_command", command="touch ran")
        assert failed and "--approve run_command" in text
        assert not (await outcome(client, "create_file", path="new.txt", content="é"))[0]

    talk(toolrun, conversation, "--approve", "create_file", mode=mode)

    assert (toolrun.read("ran"), toolrun.read("new.txt")) == (None, "é")
    assert toolrun.leftovers() == []


def test_only_and_bind_narrow_what_is_offered_and_changes_take_turns(toolrun):
    script = 'mkdir busy; sleep 0.05; rmdir busy; echo "$ARG_USER"'
    parameters = {"type": "object", "properties": {"user": {"type": "string"}}}
    member = {"name": "who", "description": "Who.", "parameters": parameters, "handler": {"shell": script}}
    toolrun.write("tools.d/crm.yaml", {"type": "namespace", "description": "People.", "tools": [member]})
    toolrun.tool("hidden", "true")

    async def conversation(client):
        (tool,) = (await client.list_tools()).tools
        assert (tool.name, tool.input_schema["properties"]) == ("crm__who", {})
        calls = [outcome(client, "crm__who", user="eve") for _ in range(3)]
        assert await asyncio.gather(*calls) == [(False, "ada\n")] * 3
        with pytest.raises(MCPError):
            await client.call_tool("hidden")

    talk(toolrun, conversation, "--only", "crm.*", "--bind", "user=ada")


def test_the_next_call_waits_until_a_cancelled_one_has_ended(toolrun):
    toolrun.tool("first", "trap 'sleep 0.3; echo ended >> log; exit' TERM; touch started; sleep 600 & wait")
    toolrun.tool("second", "echo second >> log")

    async def conversation(client):
        first = asyncio.ensure_future(client.call_tool("first"))
        await asyncio.to_thread(eventually, lambda: toolrun.read("started") == "")
        first.cancel()
        await client.call_tool("second")

    talk(toolrun, conversation)

    assert toolrun.read("log") == "ended\nsecond\n"


@pytest.mark.parametrize("ending", ["cancel", "hang up", "terminate"])
def test_a_running_handler_is_stopped_and_stdout_is_only_the_protocol(toolrun, ending):
    toolrun.tool("wait", "echo noise; touch started; sleep 600")
    process = toolrun.start("mcp", "serve", stdin=subprocess.PIPE)

    def send(method, params, **fields):
        process.stdin.write(
            json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode()
        )
        process.stdin.write(b"\n")

    about = {"name": "test", "version": "1"}
    send("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}, id=1)
    assert json.loads(process.stdout.readline())["result"]["serverInfo"]["name"] == "toolrun"
    send("notifications/initialized", {})
    send("tools/call", {"name": "wait"}, id=2)
    eventually(lambda: toolrun.read("started") == "")

    if ending == "cancel":
        send("notifications/cancelled", {"requestId": 2})
        eventually(lambda: not any("sleep" in each.info["cmdline"] for each in toolrun.processes()))
    elif ending == "terminate":
        process.send_signal(signal.SIGTERM)
        process.wait(20)
    run = process.finish()

    assert run.code == (143 if ending == "terminate" else 0)
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in run.stdout.splitlines())
    assert toolrun.leftovers() == []


def test_a_spent_budget_is_an_error_result_that_says_so(toolrun, server):
    add_agent(toolrun, "helper")
    toolrun.config(token_budget=10)
    server.script("Hello")

    async def conversation(client):
        assert await outcome(client, "helper", prompt="x") == (False, "Hello")
        is_error, text = await outcome(client, "helper", prompt="x")
        assert (is_error, "the budget of 10 tokens is spent" in text) == (True, True)

    talk(toolrun, conversation)
