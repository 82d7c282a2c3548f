"""The time that toolrun adds to an MCP call, beside the bare SDK client's.

    uv run benchmarks/mcp_call.py

Both clients call one stdio server, written with the SDK, in alternating rounds. toolrun's time covers its
whole path: parsing and checking the arguments, the call, and masking and cutting the result.
"""

import argparse
import asyncio
import json
import os
import statistics
import sys
import time

from mcp import Client, StdioServerParameters
from toolrun.core.secrets import Secrets
from toolrun.core.tool import HandlerSpec, Tool
from toolrun.handlers.dispatch import Handlers
from toolrun.handlers.mcp.settings import McpSettings
from toolrun.tools.toolbox import Toolbox

SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("echo", log_level="ERROR")

@server.tool()
async def echo(text: str) -> str:
    return text

server.run()
"""
TEXT = "x" * 2000


async def bare_sdk(calls):
    seconds = []
    # The same protocol version and result checks as toolrun uses, so that only toolrun's own work differs.
    command = StdioServerParameters(command=sys.executable, args=["-c", SERVER])
    async with Client(command, mode="legacy", validate_tool_results=False) as client:
        for _ in range(calls):
            start = time.perf_counter()
            result = await client.call_tool("echo", {"text": TEXT})
            seconds.append(time.perf_counter() - start)
            assert result.content[0].text == TEXT
    return seconds


def through_toolrun(calls):
    seconds = []
    secrets = Secrets(os.environ, {"API_KEY": "a-key-that-is-masked"})
    spec = HandlerSpec("mcp", "", os.getcwd(), McpSettings({"mcp": [sys.executable, "-c", SERVER]}))
    arguments = json.dumps({"text": TEXT})
    with Handlers(secrets) as handlers:
        (tool,) = handlers.resolve([Tool("server", "server", handler=spec)])
        toolbox = Toolbox([tool], handlers, secrets)
        for _ in range(calls):
            start = time.perf_counter()
            output = handlers.run(tool, toolbox.check(tool, arguments))
            seconds.append(time.perf_counter() - start)
            assert output.text == TEXT
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--calls", type=int, default=300, help="in each round")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    bare, ours = [], []
    for _ in range(options.rounds):
        bare += asyncio.run(bare_sdk(options.calls))
        ours += through_toolrun(options.calls)
    sdk_ms, toolrun_ms = (1000 * statistics.median(each) for each in (bare, ours))
    print("| median of a call with a 2 kB result | ms |\n| --- | --- |")
    print(f"| bare SDK client | {sdk_ms:.2f} |\n| toolrun | {toolrun_ms:.2f} |")
    print(f"| added by toolrun | {toolrun_ms - sdk_ms:.2f} |")


if __name__ == "__main__":
    main()
