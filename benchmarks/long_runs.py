"""What long and nested runs cost in tokens, memory and time, against a scripted model on loopback.

    uv run benchmarks/long_runs.py

A token is four bytes. The start that a request shares with the one before is billed at 0.1, as a prompt cache
would, and the rest at 1.25.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from bisect import bisect_left
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import openai

PAGE = """
import json

def page(n):
    return "".join(f"page {n:05} line {i:04}\\n" for i in range(8000 // 21))

def record(n):
    return json.dumps({"id": n, "amount": n, "notes": "n" * 5000})

def image(n):
    import pathlib
    return pathlib.Path("image.png")
"""
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


class Model(ThreadingHTTPServer):
    """`play` takes a request's body, and gives an answer or a list of calls."""

    def __init__(self, play, window=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.play, self.window = play, window
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.previous, self.billed, self.tokens, self.refused, self.calls = b"", 0, 0, 0, 0

    def reply(self, body):
        tokens = len(body) // 4
        if self.window and tokens > self.window:
            self.refused += 1
            return 400, {"error": {"message": "The prompt is too long."}}
        ends = range(1, min(len(body), len(self.previous)) + 1)
        shared = bisect_left(ends, True, key=lambda end: body[:end] != self.previous[:end])
        self.billed += (0.1 * shared + 1.25 * (len(body) - shared)) / 4
        self.previous, self.tokens = body, self.tokens + tokens
        played = (
            "The pages so far were read. " * 40 if b"Summarise this conv" in body[:400] else self.play(body)
        )
        message = (
            {"content": played} if isinstance(played, str) else {"tool_calls": [*map(self.call, played)]}
        )
        usage = {"prompt_tokens": tokens, "completion_tokens": 10}
        return 200, {
            "choices": [{"message": {"role": "assistant", **message}, "finish_reason": "stop"}],
            "usage": usage,
        }

    def call(self, made):
        self.calls += 1
        function = {"name": made[0], "arguments": json.dumps(made[1])}
        return {"id": f"call_{self.calls}", "type": "function", "function": function}


class Exchange(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        status, reply = self.server.reply(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body := json.dumps(reply).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(play, window=None):
    with Model(play, window) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        yield model
        model.shutdown()


def one_a_turn(tool, turns):
    numbers = iter(range(1, turns + 1))

    def play(body):
        number = next(numbers, None)
        done = turns if number is None else number - 1
        assert tool != "page" or not done or f"page {done:05} line 0379".encode() in body[-9000:]
        return [(tool, {"n": number})] if number else "Done"

    return play


def toolrun(folder, model, *flags):
    """The seconds and the peak megabytes of one run."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "TOOLRUN_MODEL": "mock"}
    command = [sys.executable, "-m", "toolrun", "once", "-q", "-n", "-t", "tools.d", "--max-turns", "2000"]
    # Through a small parent, because a child's peak starts from that of the process that forked it.
    measured = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2][2])"
    began = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-S", "-c", measured, *command, "--base-url", model.url, *flags, "Do the job."],
        cwd=folder,
        env=environment,
        text=True,
    )
    answer, peak = output.split()
    assert answer == "Done"
    return time.perf_counter() - began, int(peak) / (1024 if sys.platform == "linux" else 1024**2)


def sdk_loop(model):
    functions = {}
    exec(PAGE, functions)
    client = openai.OpenAI(base_url=model.url, api_key="none")
    messages = [{"role": "user", "content": "Do the job."}]
    tools = [{"type": "function", "function": {"name": "page", "parameters": NUMBER}}]
    while made := (
        message := client.chat.completions.create(model="mock", tools=tools, messages=messages)
        .choices[0]
        .message
    ).tool_calls:
        result = functions["page"](**json.loads(made[0].function.arguments))
        messages += [message.to_dict(), {"role": "tool", "tool_call_id": made[0].id, "content": result}]


def long_job(folder):
    with serving(one_a_turn("page", 400)) as baseline:
        sdk_loop(baseline)
    for flags in ([], ["--context-window", "32000"]):
        with serving(one_a_turn("page", 400)) as model:
            toolrun(folder, model, "--only", "page", *flags)
        ratio = f"{baseline.billed / model.billed:.1f}x cheaper than the SDK loop's {baseline.billed:,.0f}"
        yield " ".join(["long-job", *flags]), f"{model.billed:,.0f} billed tokens, {ratio}"


def small_window(folder):
    for turns in (100, 1000):
        with serving(one_a_turn("page", turns), window=32_000) as model:
            seconds, peak = toolrun(folder, model, "--only", "page")
        yield f"small-window, {turns:,} turns", f"{model.refused} refused, {seconds:.1f} s, {peak:.0f} MB"


def memory(folder):
    for tool, unit, sizes in (("page", "turns of 8 kB", (100, 1000)), ("image", "images of 1 MB", (10, 100))):
        for size in sizes:
            with serving(one_a_turn(tool, size)) as model:
                seconds, peak = toolrun(folder, model, "--only", tool)
            yield f"{size:,} {unit}", f"{seconds:.1f} s, {peak:.0f} MB"


def many_lookups(folder):
    code = "print(sum(each['amount'] for each in await asyncio.gather(*[record(n=n) for n in range(100)])))"
    ways = (
        ([("record", {"n": n}) for n in range(100)], b'\\"amount\\": 99', ["--only", "record"]),
        ([("run_code", {"code": code})], b"4950", ["--only", "r*"]),
    )
    tokens = []
    for calls, proof, flags in ways:
        with serving(lambda body, calls=calls, proof=proof: "Done" if proof in body else calls) as model:
            toolrun(folder, model, *flags)
        tokens.append(model.tokens)
    direct, scripted = tokens
    yield (
        "many-lookups",
        f"{scripted:,} input tokens with run_code, {direct / scripted:.0f}x fewer than {direct:,}",
    )


def six_agents(folder):
    def play(body):
        if b"You scout" in body:
            time.sleep(1)
            return "found"
        return "Done" if body.count(b"found") == 6 else [("scout", {"prompt": str(n)}) for n in range(6)]

    with serving(play) as model:
        times = sorted(toolrun(folder, model, "--only", "scout")[0] for _ in range(5))
    yield "six read-only agents of 1 s each", f"{times[2]:.2f} s"


def main():
    with tempfile.TemporaryDirectory(prefix="toolrun-benchmarks-") as name:
        folder = Path(name)
        (folder / "tools.d").mkdir()
        (folder / "tools.d/functions.py").write_text(PAGE)
        (folder / "image.png").write_bytes(b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(1_000_000))
        tools = [
            {
                "name": each,
                "parameters": NUMBER,
                "handler": {"python": f"functions.py:{each}", "read_only": True},
            }
            for each in ("page", "record", "image")
        ]
        tools += [
            {"type": "code", "tools": ["record"]},
            {"type": "agent", "name": "scout", "system": "You scout."},
        ]
        (folder / "tools.d/all.yaml").write_text(json.dumps(tools))
        print("| workload | measured |\n| --- | --- |")
        for workload in (long_job, small_window, memory, many_lookups, six_agents):
            if workload.__name__ in sys.argv[1:] or not sys.argv[1:]:
                for row in workload(folder):
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
