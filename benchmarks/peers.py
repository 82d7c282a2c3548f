"""toolrun beside other runners: the same replies and tools, in interleaved runs."""

import functools
import inspect
import json
import statistics
from pathlib import Path

import yaml

import install
import tools
import workloads
from bench import print_header, print_row, require
from model import rendered

RUNS = 7
CONVERSATIONS = {
    "one-call": workloads.one_call,
    "fan-out": workloads.fan_out,
    "big-argument": workloads.big_argument,
    "big-argument/packed": lambda: workloads.big_argument()._replace(packed=True),
    "long-loop": workloads.long_loop,
}
# How many times faster than each peer toolrun must be.
WORKLOADS = {
    "one-call": {"SDK loop": 3, "llm": 4},
    "fan-out": {"aichat": 2.5, "llm": 3},
    "big-argument": {"SDK loop": 4, "llm": 8},
    "big-argument/packed": {"SDK loop": 4, "llm": 8},
    "long-loop": {"aichat": 3, "SDK loop": 3},
    "validate": {"check-jsonschema": 3},
}
# aichat's cheapest tools: sh with no child but sleep. $1 is the arguments, as compact JSON.
AICHAT_KEY = r"key=${1#*:\"}; key=${key%%\"*}; "
AICHAT_SCRIPTS = {
    "lookup": AICHAT_KEY + 'echo "value of $key."',
    "wait": AICHAT_KEY + r'seconds=${1##*:}; sleep "${seconds%?}"; echo "value of $key."',
    "measure": 'echo "length $((${#1} - 11))."',
    "page": AICHAT_KEY + 'printf "page %s.%02000d" "$key" 0',
}


def run(bench, chosen):
    print_header("workload", "toolrun", "peer", "its time", "ratio", "target")
    met = True
    for name in chosen:
        contenders = _validators(bench) if name == "validate" else _runners(bench, CONVERSATIONS[name]())
        seconds = _interleaved(contenders, bench.options.runs)
        ours = seconds.pop("toolrun")
        for peer, theirs in seconds.items():
            target = WORKLOADS[name].get(peer)
            missed = target and theirs / ours < target
            verdict = f"{target}x, {'MISSED' if missed else 'met'}" if target else ""
            print_row(name, f"{ours:.3f} s", peer, f"{theirs:.3f} s", f"{theirs / ours:.2f}x", verdict)
            met = met and not missed
    print(f"\n{', '.join(_versions(chosen))}")
    return met


def _interleaved(contenders, runs):
    rounds = [[contend().seconds for contend in contenders.values()] for _ in range(runs + 1)]
    # The first round only warms the file cache.
    return dict(zip(contenders, map(statistics.median, zip(*rounds[1:], strict=True)), strict=True))


def _runners(bench, conversation):
    script = rendered(conversation.replies, packed=conversation.packed)
    contenders = {}
    for name, set_up in {"toolrun": _toolrun, "SDK loop": _sdk_loop, "llm": _llm, "aichat": _aichat}.items():
        folder = bench.folder()
        command, env = set_up(bench, folder, conversation.tool)
        contenders[name] = functools.partial(
            bench.converse, folder, command, script, conversation.results, env=env
        )
    return contenders


def _toolrun(bench, folder, tool):
    workloads.write_tool(folder, tool)
    return [bench.toolrun, "once", "--max-turns", 250, "go"], {}


def _sdk_loop(bench, _folder, tool):
    loop = Path(__file__).with_name("sdk_loop.py")
    return [
        install.from_pypi("openai", "python"),
        loop,
        bench.model.url,
        json.dumps(workloads.definition(tool)),
    ], {}


def _llm(bench, folder, tool):
    (folder / "functions.py").write_text("import time\n" + inspect.getsource(getattr(tools, tool)))
    options = ["-m", "mock", "--functions", "functions.py", "--chain-limit", 250]
    return [install.from_pypi("llm", "llm"), "openai", "endpoint", bench.model.url, *options, "go"], {}


def _aichat(bench, folder, tool):
    models = [{"name": "mock", "supports_function_calling": True}]
    client = {"type": "openai-compatible", "name": "m", "api_base": bench.model.url, "models": models}
    (folder / "config.yaml").write_text(
        yaml.safe_dump({"model": "m:mock", "use_tools": "all", "clients": [client]})
    )
    script = folder / "functions/bin" / tool
    script.parent.mkdir(parents=True)
    script.write_text(f'#!/bin/sh\n{AICHAT_SCRIPTS[tool]} >"$LLM_OUTPUT"\n')
    script.chmod(0o755)
    (folder / "functions/functions.json").write_text(json.dumps([workloads.definition(tool)]))
    return [install.from_conda_forge("aichat"), "go"], {"AICHAT_CONFIG_DIR": str(folder)}


def _validators(bench):
    folder = bench.folder()
    written = workloads.write_many_tools(folder, 999, bench.options.corpus)
    written.append(workloads.write_last_tool_broken(folder))
    for tool in written:
        (folder / f"{tool['name']}.json").write_text(json.dumps(tool["parameters"]))
    checker = install.from_pypi("check-jsonschema", "check-jsonschema")
    schemas = [f"{tool['name']}.json" for tool in written]
    return {
        "toolrun": lambda: validate(bench, folder, [bench.toolrun, "validate"]),
        "check-jsonschema": lambda: validate(bench, folder, [checker, "--check-metaschema", *schemas]),
    }


def validate(bench, folder, command):
    cost = bench.time(folder, command, codes=[1])
    require("zz_broken" in cost.output, f"{command[0]} missed the broken file:\n{cost.output[-1000:]}")
    return cost


def _versions(chosen):
    if set(chosen) & set(CONVERSATIONS):
        python = install.from_pypi("openai", "python")
        yield "openai " + install.version(python, "-c", "import openai; print(openai.__version__)")
        yield "llm " + install.version(install.from_pypi("llm", "llm"), "--version")
        yield "aichat " + install.version(install.from_conda_forge("aichat"), "--version")
    if "validate" in chosen:
        checker = install.from_pypi("check-jsonschema", "check-jsonschema")
        yield "check-jsonschema " + install.version(checker, "--version")
