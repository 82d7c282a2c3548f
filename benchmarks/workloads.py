"""What the model says in each workload, and the tool files that go with it."""

import inspect
import itertools
import json
import shutil
from typing import NamedTuple

import yaml

import tools
from bench import pause
from model import rendered, rendered_whole
from support.replies import Call, Reply, call

ANSWER = Reply("Done.")
# The functions of tools.py as scripts.
SCRIPTS = {
    "lookup": 'echo "value of $ARG_KEY."',
    "wait": 'sleep "$ARG_SECONDS"; echo "value of $ARG_KEY."',
    "measure": 'echo "length ${#ARG_TEXT}."',
    "page": 'printf "page %s.%02000d" "$ARG_KEY" 0',
}


class Conversation(NamedTuple):
    tool: str
    replies: list
    results: list  # what must reach the model, in order


def one_call(_size=1):
    return Conversation("lookup", [Reply(calls=[call("lookup", key="k")]), ANSWER], ["value of k."])


def one_call_for_each_prompt(prompt, delay=0.0):
    """A model for many conversations. It answers only once the tool's result follows the last `prompt`."""
    conversation, wait = one_call(), [pause(delay)] if delay else []
    streamed = [wait + steps for steps in rendered(conversation.replies)]
    whole = [wait + rendered_whole(reply) for reply in conversation.replies]
    result = conversation.results[0].encode()

    def choose(body):
        replies = streamed if b'"stream":true' in body or b'"stream": true' in body else whole
        return replies[body.rfind(result) > body.rfind(prompt)]

    return choose


def fan_out(count=8):
    """Calls written evenly over one second. The first takes a second, and the others a quarter."""
    calls = []
    for number in range(count):
        text = json.dumps({"key": f"k{number}", "seconds": 0.25 if number else 1})
        calls.append(Call("wait", [text[:8], pause(1 / count), text[8:]]))
    return Conversation("wait", [Reply(calls=calls), ANSWER], [f"value of k{n}." for n in range(count)])


def big_argument(size=100_000, delta_size=4):
    words = "the quick brown fox jumps over the lazy dog "
    text = json.dumps({"text": (words * (size // len(words) + 1))[:size]})
    deltas = [text[start : start + delta_size] for start in range(0, len(text), delta_size)]
    return Conversation("measure", [Reply(calls=[Call("measure", deltas)]), ANSWER], [f"length {size}."])


def long_loop(turns=200, tool="page"):
    replies = [Reply(calls=[call(tool, key=f"k{number}")]) for number in range(turns)]
    return Conversation(tool, [*replies, ANSWER], [getattr(tools, tool)(f"k{n}") for n in range(turns)])


def definition(name):
    function = getattr(tools, name)
    types = {str: "string", float: "number"}
    properties = {
        key: {"type": types[each.annotation]} for key, each in inspect.signature(function).parameters.items()
    }
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": function.__doc__, "parameters": parameters}


def write_tool_file(folder, tool):
    (folder / "tools.d").mkdir(exist_ok=True)
    text = yaml.dump(tool, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)
    (folder / "tools.d" / f"{tool['name']}.yaml").write_text(text, encoding="utf-8")


def write_tool(folder, name, shell=False):
    shutil.copy(tools.__file__, folder)
    handler = {"shell": SCRIPTS[name]} if shell else {"python": f"../tools.py:{name}"}
    write_tool_file(folder, {**definition(name), "handler": {**handler, "read_only": True}})


def write_many_tools(folder, count, corpus, **keys):
    """One tool a file, from the corpus if there is one. Returns their definitions."""
    if corpus:
        source = [json.loads(line) for line in (corpus / "tools.jsonl").read_bytes().splitlines()]
    else:
        source = list(_generated_tools())
    written = []
    for number, tool in zip(range(count), itertools.cycle(source)):
        name = f"{tool['name'][:56]}_{number}"
        written.append({"name": name, "description": tool["description"], "parameters": tool["parameters"]})
        write_tool_file(folder, {**written[-1], **keys, "handler": {"shell": 'cat "$TOOL_ARGS_FILE"'}})
    return written


def _generated_tools():
    verbs = [
        "create",
        "find",
        "update",
        "archive",
        "export",
        "merge",
        "count",
        "assign",
        "schedule",
        "review",
    ]
    nouns = [
        "invoice",
        "ticket",
        "customer",
        "order",
        "shipment",
        "report",
        "meeting",
        "contract",
        "payment",
        "server",
    ]
    teams = [
        "sales",
        "support",
        "billing",
        "legal",
        "finance",
        "marketing",
        "security",
        "design",
        "research",
        "operations",
    ]
    for number, (verb, noun, team) in enumerate(itertools.product(verbs, nouns, teams)):
        properties = {
            f"{noun}_id": {"type": "string", "description": f"The {noun} to {verb}, as {team} numbers it."},
            "limit": {
                "type": "integer",
                "description": "The most to handle.",
                "minimum": 1,
                "maximum": 10 + number,
            },
            "state": {
                "type": "string",
                "description": f"The {noun}'s state.",
                "enum": ["open", "closed", team],
            },
            "labels": {"type": "array", "description": f"Labels of the {noun}.", "items": {"type": "string"}},
        }
        yield {
            "name": f"{verb}_{team}_{noun}",
            "description": f"{verb.capitalize()} a {noun} of the {team} team, and report the outcome.",
            "parameters": {
                "type": "object",
                "properties": dict(list(properties.items())[: 2 + number % 3]),
                "required": [f"{noun}_id"],
            },
        }


def write_last_tool_broken(folder):
    """A fault in the last file, which a validator must report to show that it read them all."""
    tool = {"name": "zz_broken", "description": "Has a bad type.", "parameters": {"type": "objcet"}}
    write_tool_file(folder, {**tool, "handler": {"shell": "true"}})
    return tool
