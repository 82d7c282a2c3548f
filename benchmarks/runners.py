"""How each command-line runner is given a tool and a prompt.

Each is `set_up(bench, folder, tool)`, which returns the command and its variables.
"""

import inspect
import json
import shutil
from pathlib import Path

import yaml

import install
import tools
import workloads

# aichat's cheapest tools: sh with no child but sleep. $1 is the arguments, as compact JSON.
AICHAT_KEY = r"key=${1#*:\"}; key=${key%%\"*}; "
AICHAT_SCRIPTS = {
    "lookup": AICHAT_KEY + 'echo "value of $key."',
    "wait": AICHAT_KEY + r'seconds=${1##*:}; sleep "${seconds%?}"; echo "value of $key."',
    "measure": 'echo "length $((${#1} - 11))."',
    "page": AICHAT_KEY + 'printf "page %s.%02000d" "$key" 0',
}
PI_FUNCTIONS = {
    "lookup": "({key}) => `value of ${key}.`",
    "wait": "({key, seconds}) => new Promise(done => setTimeout(done, 1000 * seconds, `value of ${key}.`))",
    "measure": "({text}) => `length ${text.length}.`",
    "page": '({key}) => `page ${key}.` + "0".repeat(2000)',
}
PI_EXTENSION = """
const run = %s;
const execute = async (id, values) => ({content: [{type: "text", text: await run(values)}], details: {}});
export default pi => pi.registerTool({...%s, label: "tool", execute});
"""


def toolrun(executable, bench, folder, tool):
    workloads.write_tool(bench.trust(folder, executable), tool)
    return [executable, "once", "--max-turns", 250, "go"], {}


def sdk_loop(bench, _folder, tool, script="sdk_loop.py"):
    python, definition = install.from_pypi("openai", "python"), json.dumps(workloads.definition(tool))
    return [python, Path(__file__).with_name(script), bench.model.url, definition], {}


def llm(bench, folder, tool):
    (folder / "functions.py").write_text("import time\n" + inspect.getsource(getattr(tools, tool)))
    options = ["-m", "mock", "--functions", "functions.py", "--chain-limit", 250]
    return [install.from_pypi("llm", "llm"), "openai", "endpoint", bench.model.url, *options, "go"], {}


def aichat(bench, folder, tool):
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


def pi(bench, folder, tool):
    """Without `--offline`, it calls its makers' host."""
    provider = {"baseUrl": bench.model.url, "api": "openai-completions", "apiKey": "none"}
    (folder / ".pi/agent").mkdir(parents=True)
    (folder / ".pi/agent/models.json").write_text(
        json.dumps({"providers": {"m": {**provider, "models": [{"id": "mock"}]}}})
    )
    definition = json.dumps(workloads.definition(tool))
    (folder / "tools.js").write_text(PI_EXTENSION % (PI_FUNCTIONS[tool], definition))
    executable = install.from_npm("@mariozechner/pi-coding-agent@0.73", "pi")
    options = ["--offline", "-p", "--no-builtin-tools", "-e", "tools.js", "--model", "m/mock"]
    return [shutil.which("node"), executable, *options, "go"], {"TMPDIR": str(folder)}


PEERS = {"SDK loop": sdk_loop, "llm": llm, "aichat": aichat, "pi": pi}
