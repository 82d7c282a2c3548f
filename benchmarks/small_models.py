"""How many of a small model's first replies become a call that runs.

    python benchmarks/small_models.py generate CORPUS REPLIES --base-url http://127.0.0.1:8080/v1
    python benchmarks/small_models.py count REPLIES TOOLRUN...

`generate` asks the model once for each query of a seeded sample, and keeps the raw replies.
The query's own tool is described in the system prompt, as with `tool_calls: text`, so no grammar applies.
`count` serves those same replies on loopback to each `toolrun` command in two ways: as text, like a server
with no tool parser, and with each <tool_call> block of JSON turned into a call, like a server with one.
A reply counts when a handler ran. Whether its arguments are the right ones is not judged.
"""

import argparse
import json
import os
import random
import re
import subprocess
import tempfile
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
from toolrun.model.text_calls.writing import instructions
from toolrun.model.wire.base import ToolSpec


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def generate(options):
    tools = {tool["id"]: tool for tool in read_lines(options.corpus / "tools.jsonl")}
    queries = random.Random(0).sample(read_lines(options.corpus / "queries.jsonl"), options.number)
    with options.replies.open("w", encoding="utf-8") as replies:
        for query in queries:
            tool = {key: tools[query["tool_id"]][key] for key in ("name", "description", "parameters")}
            messages = [
                {"role": "system", "content": instructions([ToolSpec(**tool)], parallel=True)},
                {"role": "user", "content": query["query"]},
            ]
            body = {"model": options.model, "messages": messages, "temperature": 0, "max_tokens": 256}
            response = httpx.post(f"{options.base_url}/chat/completions", json=body, timeout=600)
            choice = response.raise_for_status().json()["choices"][0]
            reply = {"text": choice["message"]["content"], "finish_reason": choice["finish_reason"]}
            print(json.dumps({"query": query["query"], "tool": tool, **reply}), file=replies, flush=True)


def as_text(text):
    return {"role": "assistant", "content": text}


def as_parsed(text):
    calls = []
    try:
        for block in re.findall(r"<tool_call>(.*?)(?:</tool_call>|$)", text, re.DOTALL):
            value = json.loads(block)
            for call in value if isinstance(value, list) else [value]:
                function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
                calls.append({"id": f"call_{len(calls)}", "type": "function", "function": function})
    except (ValueError, LookupError, TypeError):
        return as_text(text)
    return as_text(text.partition("<tool_call>")[0]) | ({"tool_calls": calls} if calls else {})


class Scripted(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        body = json.dumps({"choices": [self.server.choice]}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def first_calls(command, reply, port):
    """The calls of a run that may take one turn. The handler does nothing, and says so."""
    with tempfile.TemporaryDirectory() as folder:
        tool = Path(folder, "tool.yaml")
        tool.write_text(json.dumps(reply["tool"] | {"handler": {"shell": "true", "read_only": True}}))
        endpoint = ["--base-url", f"http://127.0.0.1:{port}/v1", "-m", "scripted", "--no-stream"]
        options = ["--json", "--no-save", "--max-turns", "1", "-t", tool]
        run = subprocess.run(
            [*command.split(), "once", *endpoint, *options, "--", reply["query"]],
            env={"PATH": os.environ["PATH"], "HOME": folder},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    return json.loads(run.stdout)["calls"]


def count(options):
    replies = read_lines(options.replies)
    server = HTTPServer(("127.0.0.1", 0), Scripted)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for command in options.toolrun:
        for deliver in (as_text, as_parsed):
            ran, slips = 0, Counter()
            for reply in replies:
                server.choice = {"message": deliver(reply["text"]), "finish_reason": reply["finish_reason"]}
                calls = first_calls(command, reply, server.server_port)
                good = [call for call in calls if call["status"] == "ok"]
                ran += bool(good)
                slips.update({slip for call in good for slip in call.get("mended", ())})
            print(
                f"{command}, {deliver.__name__}: {ran} of {len(replies)}; mended: {dict(slips)}", flush=True
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    steps = parser.add_subparsers(required=True)
    step = steps.add_parser("generate")
    step.add_argument("corpus", type=Path)
    step.add_argument("replies", type=Path)
    step.add_argument("--base-url", required=True)
    step.add_argument("--model", default="local")
    step.add_argument("--number", type=int, default=50)
    step.set_defaults(run=generate)
    step = steps.add_parser("count")
    step.add_argument("replies", type=Path)
    step.add_argument("toolrun", nargs="+")
    step.set_defaults(run=count)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
