"""An `http` handler beside `curl` in a shell handler, a 1 GB response, and importing a large API.

    uv run benchmarks/http_call.py [--document openapi.json]

The calls go to one server on loopback, in alternating rounds, and toolrun's time covers its whole path.
The document is made up, with 3 MB of distinct operations, unless one is given.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from toolrun.core.secrets import Secrets
from toolrun.handlers.dispatch import Handlers
from toolrun.toolfile.load import load_tools
from toolrun.tools.toolbox import Toolbox

BODY = json.dumps({"text": "a few words " * 160})
MB = 1024 * 1024
TOOLS = """
- name: http
  parameters: &id {type: object, properties: {id: {type: integer}}, required: [id]}
  handler: {http: "GET URL/tickets/{id}", headers: {Authorization: "Bearer ${DESK_TOKEN}"}}
- name: curl
  parameters: *id
  handler:
    shell: 'curl -sS -H "Authorization: Bearer $DESK_TOKEN" "URL/tickets/$ARG_ID"'
    pass_env: DESK_TOKEN
- name: huge
  handler: {http: GET URL/huge}
"""


class Server(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        piece, count = (
            (b"a few more words" * (MB // 16), 1024) if self.path == "/huge" else (BODY.encode(), 1)
        )
        self.send_response(200)
        self.send_header("Content-Length", str(len(piece) * count))
        self.end_headers()
        for _ in range(count):
            self.wfile.write(piece)

    def do_POST(self):
        """A model that calls `huge`, and then answers."""
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        calls = [{"id": "1", "type": "function", "function": {"name": "huge", "arguments": "{}"}}]
        is_done = request["messages"][-1]["role"] == "tool"
        message = {"role": "assistant", **({"content": "Done"} if is_done else {"tool_calls": calls})}
        reply = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments):
        pass


def call_times(file, calls, rounds):
    """The median seconds of a call, by tool."""
    secrets = Secrets(os.environ)
    tools = load_tools([file])[:2]
    seconds = {tool.name: [] for tool in tools}
    with Handlers(secrets) as handlers:
        toolbox = Toolbox(tools, handlers, secrets)
        for tool in tools * rounds:
            for _ in range(calls):
                start = time.perf_counter()
                result = handlers.run(tool, toolbox.check(tool, '{"id": 7}'))
                seconds[tool.name].append(time.perf_counter() - start)
                assert result.text == BODY, result.text
    return {name: statistics.median(each) for name, each in seconds.items()}


def measured(*arguments):
    """A command's processor seconds and peak memory in MB."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-m", "toolrun", *arguments], **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (MB if sys.platform == "darwin" else 1024)


def made_up_document():
    paths, schemas = {}, {}
    for number in range(1250):
        fields = {
            f"field_{each}": {
                "type": "string",
                "description": f"Field {each} of thing {number}, in a few words.",
            }
            for each in range(14)
        }
        schemas[f"Thing{number}"] = {"type": "object", "properties": fields}
        content = {"application/json": {"schema": {"$ref": f"#/components/schemas/Thing{number}"}}}
        common = {
            "tags": [f"group{number // 20}"],
            "description": f"Works on thing {number}. " + "It has a sentence of explanation. " * 6,
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}],
            "responses": {code: {"description": "The thing.", "content": content} for code in ("200", "404")},
        }
        paths[f"/things{number}/{{id}}"] = {
            "get": common,
            "put": common | {"requestBody": {"content": content}},
        }
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Things"},
        "paths": paths,
        "components": {"schemas": schemas},
    }
    return json.dumps(document)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--calls", type=int, default=100, help="in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--document", type=Path, help="an OpenAPI document to import")
    options = parser.parse_args()
    os.environ["DESK_TOKEN"] = "a-token-that-is-masked"
    with tempfile.TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        (tools := Path(folder, "tools.yaml")).write_text(TOOLS.replace("URL", url))
        os.environ["XDG_DATA_HOME"] = os.environ["HOME"] = folder  # for the session
        once = ("once", "-t", tools, "--base-url", url, "--model", "mock", "go")
        (_, peak), (_, unsaved_peak) = measured(*once), measured(*once, "--no-save")
        _, uncut_peak = measured("call", "-t", tools, "huge")
        times = call_times(str(tools), options.calls, options.rounds)
        if not (document := options.document):
            (document := Path(folder, "api.json")).write_text(made_up_document())
        seconds, _ = measured("import", document, "-t", Path(folder, "out"), "--server", url)
        size = document.stat().st_size / MB
        server.shutdown()
    print("| what | measured |\n| --- | --- |")
    print(f"| a call with a 2 kB result, by `http` | {1000 * times['http']:.2f} ms |")
    ratio = times["curl"] / times["http"]
    print(f"| the same by `curl` | {1000 * times['curl']:.2f} ms, {ratio:.1f} times as long |")
    print(f"| peak memory with a 1 GB response, in a run | {peak:.0f} MB |")
    print(f"| the same with `--no-save` | {unsaved_peak:.0f} MB |")
    print(f"| the same in `toolrun call` | {uncut_peak:.0f} MB |")
    print(f"| importing {size:.1f} MB | {seconds:.2f} s of processor time |")


if __name__ == "__main__":
    main()
