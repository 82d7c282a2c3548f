"""toolrun beside other runners: the same replies and tools, in interleaved runs.

A comparison returns its contenders by name. Each is a function that sets one up, and returns another
that makes one timed run.
"""

import json
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

import install
import runners
import workloads
from bench import Cost, print_header, print_row, require
from model import rendered

RUNS = 7
HERE = Path(__file__).parent
BATCH_ARGUMENTS = ["batch", "prompts.txt", "-o", "out.jsonl", "-j", 64]
LIBRARIES = {"pydantic-ai": "pydantic-ai-slim[openai]", "openai-agents": "openai-agents"}


def run(bench, chosen):
    costs = {}
    if compared := [name for name in chosen if name in COMPARISONS]:
        print_header("workload", "toolrun", "its CPU", "peer", "its time", "ratio")
        for name in compared:
            costs[name] = _interleaved(COMPARISONS[name](bench), bench.options)
            _print_ratios(name, costs[name])
        print(f"\n{', '.join(install.VERSIONS.values())}\n")
    if "one-call" in costs:
        print_header("one-call", "start to first request", "last byte to exit")
        for name, cost in costs["one-call"].items():
            print_row(name, _shown(cost.to_first_request), _shown(cost.from_last_byte))
    for name in chosen:
        if name in SCRIPTS:
            print(flush=True)
            require(subprocess.run([sys.executable, SCRIPTS[name]]).returncode == 0, f"{name} failed")
    return True


def _interleaved(contenders, options):
    """Each contender's median costs."""
    wanted = {
        name: set_up()
        for name, set_up in contenders.items()
        if name in ("toolrun", "baseline") or options.peer is None or name in options.peer
    }
    # The first round only warms the file cache.
    _, *rounds = [{name: once() for name, once in wanted.items()} for _ in range(options.runs + 1)]
    return {name: _median([each[name]._replace(output=0) for each in rounds]) for name in wanted}


def _median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def _print_ratios(workload, costs):
    ours = costs["toolrun"]
    for peer, theirs in costs.items():
        if peer != "toolrun":
            cells = _shown(ours.seconds), _shown(ours.processor), peer, _shown(theirs.seconds)
            print_row(workload, *cells, f"{theirs.seconds / ours.seconds:.2f}x")


def _shown(seconds):
    return "" if not seconds else f"{seconds:.3f} s" if seconds >= 0.1 else f"{1000 * seconds:.1f} ms"


def _toolruns(bench, set_up):
    """The one under test, and any other that it is compared with."""
    executables = {"toolrun": bench.toolrun, "baseline": bench.options.baseline}
    return {name: partial(set_up, path.absolute()) for name, path in executables.items() if path}


def _conversation(conversation_of, bench, packed=False, without=()):
    conversation = conversation_of()
    script = rendered(conversation.replies, packed=packed)

    def set_up(runner):
        folder = bench.folder()
        command, env = runner(bench, folder, conversation.tool)
        return partial(bench.converse, folder, command, script, conversation.results, env=env)

    ours = _toolruns(bench, lambda executable: set_up(partial(runners.toolrun, executable)))
    return ours | {
        name: partial(set_up, runner) for name, runner in runners.PEERS.items() if name not in without
    }


def _validators(bench):
    folder = bench.folder()
    written = workloads.write_many_tools(folder, 999, bench.options.corpus)
    written.append(workloads.write_last_tool_broken(folder))
    for tool in written:
        (folder / f"{tool['name']}.json").write_text(json.dumps(tool["parameters"]))

    def checker():
        executable = install.from_pypi("check-jsonschema", "check-jsonschema")
        schemas = [f"{tool['name']}.json" for tool in written]
        return partial(validate, bench, folder, [executable, "--check-metaschema", *schemas])

    ours = _toolruns(bench, lambda executable: partial(validate, bench, folder, [executable, "validate"]))
    return ours | {"check-jsonschema": checker}


def validate(bench, folder, command):
    cost = bench.time(folder, command, codes=[1])
    require("zz_broken" in cost.output, f"{command[0]} missed the broken file:\n{cost.output[-1000:]}")
    return cost


def _batches(bench, rows=2000):
    def sdk():
        folder = bench.folder()
        command, _ = runners.sdk_loop(bench, folder, "lookup", "sdk_batch.py")
        return batch(bench, folder, rows, command)

    def toolrun(executable):
        return batch(bench, bench.trust(bench.folder(), executable), rows, [executable, *BATCH_ARGUMENTS])

    return _toolruns(bench, toolrun) | {"SDK loop": sdk}


def batch(bench, folder, rows, command, delay=0.0):
    """Two turns a row. The command reads prompts.txt and writes out.jsonl."""
    workloads.write_tool(folder, "lookup")
    (folder / "prompts.txt").write_text("".join(f"prompt {number}\n" for number in range(rows)))
    choose, output = workloads.one_call_for_each_prompt(b'"prompt ', delay), folder / "out.jsonl"

    def once():
        output.unlink(missing_ok=True)
        bench.model.answer_with(choose)
        cost = bench.time(folder, command)
        answers = [json.loads(line)["answer"] for line in output.read_bytes().splitlines()]
        answered = answers.count(workloads.ANSWER.text)
        require(answered == len(answers) == rows, f"only {answered} of {rows} rows were answered")
        return cost

    return once


def _warm_agents(bench):
    def set_up(library, python):
        folder = bench.folder()
        workloads.write_tool(folder, "lookup")

        def once():
            bench.model.answer_with(workloads.one_call_for_each_prompt(b'"go"'))
            cost = bench.time(folder, [python, HERE / "warm_agent.py", library, bench.model.url])
            return cost._replace(seconds=float(cost.output.split()[-1]), processor=0)

        return once

    def peer(library):
        return set_up(library, install.from_pypi(library, "python", LIBRARIES[library]))

    ours = {"toolrun": partial(set_up, "toolrun", bench.toolrun.with_name("python"))}
    return ours | {library: partial(peer, library) for library in LIBRARIES}


COMPARISONS = {
    "one-call": partial(_conversation, workloads.one_call),
    "fan-out": partial(_conversation, workloads.fan_out),
    # pi takes most of a minute for each of these runs.
    "big-argument": partial(_conversation, workloads.big_argument, without=["pi"]),
    "big-argument/packed": partial(_conversation, workloads.big_argument, packed=True, without=["pi"]),
    "long-loop": partial(_conversation, workloads.long_loop),
    "validate": _validators,
    "batch": _batches,
    "warm-agent": _warm_agents,
}
# These time the checkout, and print tables of their own.
SCRIPTS = {
    name.replace("_", "-"): path
    for name in ("confined_call", "http_call", "long_runs")
    if (path := HERE / f"{name}.py").exists()
}
WORKLOADS = [*COMPARISONS, *SCRIPTS]
