"""The least MCP client: it makes the calls in a file one by one, and prints the last result.

python mcp_client.py CALLS.json COMMAND...
"""

import json
import subprocess
import sys
from pathlib import Path

with subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

    def send(method, **fields):
        print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())["result"] if "id" in fields else None

    client = {"name": "benchmark", "version": "1"}
    send(
        "initialize", id=0, params={"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    )
    send("notifications/initialized")
    for number, (name, arguments) in enumerate(json.loads(Path(sys.argv[1]).read_text()), 1):
        result = send("tools/call", id=number, params={"name": name, "arguments": arguments})
        assert not result.get("isError"), result
print(result)
