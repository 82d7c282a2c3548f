"""The features of an unattended run, each through every interface that reaches it.

A feature takes a size and gives a Job. An interface gives the command that does the job.
"""

import json
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import workloads
from bench import require
from model import rendered, rendered_whole
from support.replies import Call, Reply, call

SUMMARY = "The pages so far were read. " * 20


class Job(NamedTuple):
    tools: list  # beside those of tools.py
    replies: list  # the model's, before its answer
    proof: str  # in the last result
    options: dict = {}  # noqa: RUF012 (as the API's keywords)
    nested: Sequence[Reply] = ()  # the replies to agents


def turns(calls):
    return [Reply(calls=[each]) for each in calls]


def lookups(count, tool="lookup"):
    return turns(call(tool, key=f"k{number}") for number in range(count))


def like_lookup(name, **handler):
    return workloads.definition("lookup") | {"name": name, "handler": handler}


def scout(**keys):
    return {"type": "agent", "name": "scout", "system": "You scout.", **keys}


def nested_turns(size, _url):
    tool, nested = scout(tools=["lookup"], max_turns=size + 1), [*lookups(size), Reply("found it")]
    return Job([tool], turns([call("scout", prompt="go")]), "found it", nested=nested)


def agents(size, _url):
    calls = [call("scout", prompt=f"place {number}") for number in range(size)]
    return Job([scout()], [Reply(calls=calls)], "found it", nested=[Reply("found it")] * size)


def script(size, _url):
    code = f"print(len(await asyncio.gather(*[lookup(key=str(n)) for n in range({size})])), 'values')"
    tool = {"type": "code", "tools": ["lookup"], "max_calls": size}
    return Job([tool], turns([call("run_code", code=code)]), f"{size} values")


def confined(size, _url):
    tool = like_lookup(
        "edit", shell='echo "$ARG_KEY" >> notes; tail -1 notes', allow={"write": ["."]}, cwd="../work"
    )
    return Job([tool], lookups(size, "edit"), f"k{size - 1}")


def http(size, url):
    return Job([like_lookup("fetch", http=f"GET {url}/records/{{key}}")], lookups(size, "fetch"), "Done.")


def rules(size, _url):
    tool = like_lookup("ask", python="../tools.py:lookup", confirm=True)
    approve = [*(f"ask(key=other{number}/*)" for number in range(50)), "ask(key=k*)"]
    return Job([tool], lookups(size, "ask"), f"k{size - 1}.", {"approve": approve})


def budget(size, _url):
    return Job([], lookups(size), f"k{size - 1}.", {"model": "gpt-4o", "max_cost": 1000})


def small_window(size, _url):
    return Job([], lookups(size, "page"), f"k{size - 1}.", {"context_window": 8000})


def slips(size, _url):
    calls = (call("functions.Wait", key=f"k{number}", seconds="0") for number in range(size))
    return Job([], turns(calls), f"k{size - 1}.")


def text_call(size, _url):
    words = "if (a < b) { return `[${a}]`; }\n" * (size // 32)
    text = f"<tool_call>{json.dumps({'name': 'measure', 'arguments': {'text': words}})}</tool_call>"
    deltas = [text[start : start + 4] for start in range(0, len(text), 4)]
    return Job([], [Reply(deltas)], f"length {len(words)}.", {"tool_calls": "text"})


def kept_result(megabytes, _url):
    tool = {"name": "log", "handler": {"shell": f"seq -f 'line %016.0f' {megabytes * 45_000}; echo the end"}}
    calls = [Call("log", id="log"), call("read_result", id="log", pattern="the e.d")]
    return Job([tool], turns(calls), ": the end")


def flags(options):
    for name, value in options.items():
        for each in value if isinstance(value, list) else [value]:
            yield from (f"--{name.replace('_', '-')}", each)


def once(bench, _folder, job):
    return [bench.toolrun, "once", "--max-turns", 10_000, *flags(job.options), "go"]


def python(bench, _folder, job):
    keywords = {"tools": "tools.d", "max_turns": 10_000, **job.options}
    code = f"import toolrun\nwith toolrun.Agent(**{keywords!r}) as agent: agent.run('go')"
    return [bench.toolrun.with_name("python"), "-c", code]


def mcp(bench, folder, job):
    calls = [[each.name, each.arguments] for reply in job.replies for each in reply.calls]
    (folder / "calls.json").write_text(json.dumps(calls))
    server = [bench.toolrun, "mcp", "serve", *flags(job.options)]
    return [sys.executable, Path(__file__).with_name("mcp_client.py"), "calls.json", *server]


def set_up(feature, command_of, bench, folder, size, **options):
    job = feature(size, bench.model.url)
    for name in ("lookup", "page", "wait", "measure"):
        workloads.write_tool(folder, name)
    (folder / "tools.d/job.yaml").write_text(json.dumps(job.tools or [like_lookup("spare", shell="true")]))
    (folder / "work").mkdir()
    command = command_of(bench, folder, job)
    outer, nested = rendered([*job.replies, workloads.ANSWER]), rendered(job.nested)
    summary, record = rendered([Reply(SUMMARY)])[0], rendered_whole(workloads.ANSWER)

    def run():
        outer_left, nested_left = iter(outer), iter(nested)

        def choose(body):
            if not body or b"Summarise this conversation" in body[:400]:
                return summary if body else record
            return next(nested_left if b'"You scout."' in body else outer_left)

        bench.model.answer_with(choose)
        cost = bench.time(folder, command, **options)
        last = cost.output if command_of is mcp else json.dumps(bench.model.last.json["messages"][-1])
        require(job.proof in last, f"the last result is {last[-300:]}\n{cost.output[-1000:]}")
        return cost

    return run


# Each has its usual size, and the unit of that. An MCP client has no conversation, so it reaches only these:
TOOL_FEATURES = {
    "nested-agent": (nested_turns, 50, "turns"),
    "agents": (agents, 20, "agents"),
    "script": (script, 100, "calls"),
    "confined": (confined, 50, "calls"),
    "http": (http, 100, "calls"),
    "rules": (rules, 100, "calls"),
}
RUN_FEATURES = {
    "budget": (budget, 100, "turns"),
    "small-window": (small_window, 100, "turns"),
    "slips": (slips, 100, "calls"),
    "text-call": (text_call, 100_000, "bytes"),
    "kept-result": (kept_result, 5, "MB"),
}
INTERFACES = {
    "once": (once, {}),
    "terminal": (once, {"watch": lambda data, terminal: None}),
    "python": (python, {}),
    "mcp": (mcp, {}),
}
WORKLOADS = {
    f"{name}/{interface}": (partial(set_up, feature, command_of, **options), size, unit)
    for name, (feature, size, unit) in (TOOL_FEATURES | RUN_FEATURES).items()
    for interface, (command_of, options) in INTERFACES.items()
    if name in TOOL_FEATURES or interface != "mcp"
}
