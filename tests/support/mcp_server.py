"""A scripted MCP server on stdio, with no SDK: it starts at once, and can send what an SDK would refuse.

Its argument is a JSON file with the `tools` to list, two to a page. Each call's `do` argument says what
happens; without one, the result is the call's name and arguments.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

TOOLS = json.loads(Path(sys.argv[1]).read_text())


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


def call(parameters):
    arguments = parameters["arguments"]
    match arguments.get("do"):
        case "return":
            return {"result": arguments["result"]}
        case "refuse":
            return {"error": {"code": -32602, "message": "no such city"}}
        case "report":
            return {"result": text({"pid": os.getpid(), "env": dict(os.environ)})}
        case "progress":
            token = parameters["_meta"]["progressToken"]
            send(method="notifications/progress", params={"progressToken": token, "progress": 1, "total": 2})
            return None
        case "die":
            subprocess.Popen(["sleep", "600"])
            print("out of memory", file=sys.stderr, flush=True)
            os.kill(os.getpid(), 9)
        case "block":
            Path("blocked").touch()
            time.sleep(600)
        case "change":
            TOOLS[:] = arguments["tools"]
            send(method="notifications/tools/list_changed")
        case "ignore":
            return None
    return {"result": text({"name": parameters["name"], "arguments": arguments})}


def answer(method, parameters):
    match method:
        case "initialize" if "NO_HANDSHAKE" in os.environ:
            return {"error": {"code": -32601, "message": "method not found"}}
        case "server/discover":
            tools = {"listChanged": "LIST_CHANGED" in os.environ}
            return {"result": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": tools}}}
        case "subscriptions/listen":
            Path("listening").touch()
        case "initialize":
            about = {"name": "scripted", "version": "1"}
            return {
                "result": {
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {}},
                    "serverInfo": about,
                    "instructions": os.environ.get("INSTRUCTIONS", ""),
                }
            }
        case "tools/list":
            start = int(parameters.get("cursor", 0))
            more = {"nextCursor": str(start + 2)} if start + 2 < len(TOOLS) else {}
            return {"result": {"tools": TOOLS[start : start + 2], **more}}
        case "tools/call":
            return call(parameters)
        case "ping":
            return {"result": {}}
        case "notifications/cancelled":
            Path("cancelled").touch()
    return None


print("a banner that is not JSON", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if reply := answer(request["method"], request.get("params") or {}):
        if "NO_HANDSHAKE" in os.environ and "result" in reply:
            reply["result"] |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        send(id=request["id"], **reply)
