"""toolrun alone, each workload at a usual size and at ten times that.

A workload is `set_up(bench, folder, size)`, which returns a function that makes one timed run.
"""

import json
import os
import statistics
import time
from functools import partial

import features
import peers
import workloads
from bench import Failed, pause, print_header, print_row, require
from model import rendered
from support.replies import Call, Reply, call
from workloads import ANSWER

RUNS = 3


def run(bench, chosen):
    print_header("workload", "size", "time", "memory", "size", "time", "memory", "growth in time")
    passed = True
    for name in chosen:
        set_up, size, unit = WORKLOADS[name]
        sizes = [size] if bench.options.small or not unit else [size, 10 * size]
        cells, times = [], []
        try:
            for each in sizes:
                once = set_up(bench, bench.trust(bench.folder(), bench.toolrun), each)
                costs = [once() for _ in range(bench.options.runs)]
                times.append(statistics.median(cost.seconds for cost in costs))
                peak = max(cost.megabytes for cost in costs)
                cells += [f"{each:,} {unit}" if unit else "", f"{times[-1]:.3f} s", f"{peak:.0f} MB"]
        except Failed as failure:
            print(f"error: {name}: {failure}")
            passed = False
        else:
            print_row(name, *cells, *([f"{times[1] / times[0]:.1f}x"] if times[1:] else [""] * 4))
    return passed


def converse(conversation_of, bench, folder, size, api="chat", shell=False, tls=False, **options):
    conversation = conversation_of(size)
    workloads.write_tool(folder, conversation.tool, shell)
    model = bench.tls_model if tls else bench.model
    command = [bench.toolrun, "once", "--api", api, "--base-url", model.url, "--max-turns", 10_000, "go"]
    command += ["--no-compact"] if len(conversation.replies) > 1000 else []  # the script holds no summary
    env = {"SSL_CERT_FILE": str(bench.root / "ca.pem")} if tls else {}
    script = rendered(conversation.replies, api)
    return partial(bench.converse, folder, command, script, conversation.results, model, env=env, **options)


def printing(expected, bench, folder, *arguments):
    def once():
        cost = bench.time(folder, [bench.toolrun, *arguments])
        require(expected in cost.output, f"{expected!r} is not in the output:\n{cost.output[-1000:]}")
        return cost

    return once


def show_help(bench, folder, _size):
    return printing("validate", bench, folder, "--help")


def among_tools(command, bench, folder, count, **keys):
    workloads.write_many_tools(folder, count - 1, bench.options.corpus, **keys)
    once = converse(workloads.one_call, bench, folder, 1)
    return {
        "list": printing("lookup", bench, folder, "list"),
        "call": printing("value of k.", bench, folder, "call", "lookup", "key=k"),
        "once": once,
    }[command]


def validate_tools(bench, folder, count):
    workloads.write_many_tools(folder, count - 1, bench.options.corpus)
    workloads.write_last_tool_broken(folder)
    return partial(peers.validate, bench, folder, [bench.toolrun, "validate"])


def _saved_session(bench, folder):
    bench.model.play(rendered([ANSWER]))
    name = json.loads(bench.time(folder, [bench.toolrun, "once", "--json", "-q", "go"]).output)["session"]
    return name, next(folder.rglob(f"{name}*"))


def list_sessions(bench, folder, count):
    name, file = _saved_session(bench, folder)
    text = file.read_text()
    for number in range(count - 1):
        copy = f"{name[:-5]}{number:05}"
        file.with_name(file.name.replace(name, copy)).write_text(text.replace(name, copy))
    return printing("go", bench, folder, "sessions", "list")


def resume(bench, folder, messages):
    converse(partial(workloads.long_loop, tool="lookup"), bench, folder, messages // 2)()
    results = [f"value of k{number}." for number in range(messages // 2)]
    command = [bench.toolrun, "once", "-c", "--no-compact", "more"]
    return partial(bench.converse, folder, command, rendered([ANSWER]), results)


def chat_prompt(bench, folder, _size):
    """The time until the prompt takes input, which it shows by turning bracketed paste on."""
    workloads.write_tool(folder, "lookup")

    def once():
        ready = []

        def watch(data, terminal):
            if b"\x1b[?2004h" in data and not ready:
                ready.append(time.time())
                os.write(terminal, b"\x04")

        cost = bench.time(folder, [bench.toolrun, "chat"], watch=watch)
        require(ready, f"no prompt appeared:\n{cost.output[-1000:]}")
        return cost._replace(seconds=ready[0] - cost.started)

    return once


def delta_latency(bench, folder, _size):
    """The longest that any of 30 deltas takes from the server to the screen, once the view is up."""
    workloads.write_tool(folder, "measure")
    words = [f"w{number:02}x " for number in range(30)]
    sent, shown = {}, {}

    def send(word):
        time.sleep(0.107)  # out of step with any frame rate
        sent[word] = time.perf_counter()

    def watch(data, _terminal):
        for word in words:
            if word.strip().encode() in data:
                shown.setdefault(word, time.perf_counter())

    deltas = [step for word in words for step in (partial(send, word), word)]
    reply = Reply(calls=[Call("measure", ['{"text": "', pause(0.5), *deltas, pause(0.2), '"}'])])
    script = rendered([reply, ANSWER])

    def once():
        shown.clear()
        cost = bench.converse(folder, [bench.toolrun, "once", "go"], script, ["length 150."], watch=watch)
        require(len(shown) == len(words), f"only {len(shown)} of {len(words)} deltas were drawn")
        return cost._replace(seconds=max(shown[word] - sent[word] for word in words))

    return once


def big_output(bench, folder, megabytes):
    script = f"yes 'a line of output from a tool' | head -c {megabytes}000000; echo the end"
    workloads.write_tool_file(
        folder, {"name": "flood", "description": "Print a lot.", "handler": {"shell": script}}
    )
    replies = rendered([Reply(calls=[call("flood")]), ANSWER])
    return partial(bench.converse, folder, [bench.toolrun, "once", "go"], replies, ["the end"])


def batch(bench, folder, rows, delay=0.0):
    """Two turns a row, 64 rows at once. At 0.2 s a reply, 1,000 rows cannot take less than 6.4 s."""
    return peers.batch(bench, folder, rows, [bench.toolrun, *peers.BATCH_ARGUMENTS], delay)


CONVERSATIONS = {
    "one-call": (workloads.one_call, 1, None),
    "fan-out": (workloads.fan_out, 8, "calls"),
    "big-argument": (workloads.big_argument, 100_000, "bytes"),
    "long-loop": (workloads.long_loop, 200, "turns"),
}
VARIANTS = {
    "chat": {},
    "responses": {"api": "responses"},
    "messages": {"api": "messages"},
    "shell": {"shell": True},
    "tls": {"tls": True},
    "live": {"watch": lambda data, terminal: None},
}
# Each is its set-up, its usual size, and the unit of that size if it has one.
WORKLOADS = {
    **{
        f"{name}/{variant}": (partial(converse, conversation_of, **options), size, unit)
        for name, (conversation_of, size, unit) in CONVERSATIONS.items()
        for variant, options in VARIANTS.items()
    },
    "huge-argument": (partial(converse, partial(workloads.big_argument, delta_size=100)), 1_000_000, "bytes"),
    "delta-latency": (delta_latency, 1, None),
    "help": (show_help, 1, None),
    "chat-prompt": (chat_prompt, 1, None),
    **{
        f"{command}/{kind}": (partial(among_tools, command, **keys), 100, "tools")
        for kind, keys in {"tools": {}, "deferred": {"defer_loading": True}}.items()
        for command in ("list", "call", "once")
    },
    "validate": (validate_tools, 1_000, "tools"),
    "sessions-list": (list_sessions, 1_000, "sessions"),
    "resume": (resume, 1_000, "messages"),
    "big-output": (big_output, 100, "MB"),
    "batch/200ms": (partial(batch, delay=0.2), 100, "rows"),
    "batch/memory": (batch, 10_000, "rows"),
    **features.WORKLOADS,
}
