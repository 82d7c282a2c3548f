"""The keys of a tool file. The loader checks against these tables, and `toolrun schema` prints them."""

from toolrun.core.diagnostics import quoted
from toolrun.core.errors import did_you_mean
from toolrun.core.messages import JsonObject
from toolrun.handlers.kinds import KINDS
from toolrun.yamlfile import Place
from toolrun.yamlfile.keys import (
    ANYTHING,
    COUNT,
    DOLLARS,
    FLAG,
    FLAG_OR_TEXT,
    LIST,
    MAPPING,
    RESULT,
    SECONDS,
    TEXT,
    TEXT_BY_NAME,
    TEXT_LIST,
    TEXTS,
    Key,
    Keys,
    lacks_space,
    one_of,
    read_mapping,
)

NAME_PATTERN = "[A-Za-z0-9_-]+"
BLOCK_KINDS = {name: kind for name, kind in KINDS.items() if kind.tool_defaults is None}  # under `handler:`


_NAMED: Keys = {
    "type": Key(
        TEXT, "function (the default), custom, namespace, agent, code, or a provider's built-in tool."
    ),
    "name": Key(TEXT, "Letters, digits, _ and -. Default: the file's name."),
    "description": Key(TEXT, "What it does and when to use it, for the model.", nullable=True),
    "defer_loading": Key(FLAG, "Keep it out of the prompt until the model searches for it.", nullable=True),
    "handler": Key(MAPPING, "What runs a call. Never sent to the model."),
}
# Keys from providers' examples that toolrun has no use for, so that a pasted definition loads.
IGNORED: Keys = dict.fromkeys(
    ("allowed_callers", "cache_control", "eager_input_streaming", "output_schema"),
    Key(ANYTHING, "Accepted in a pasted definition, and not sent."),
)
_EXAMPLES = Key(ANYTHING, "A list of example arguments, for the model.")
_TESTS = Key(LIST, "Checks for `toolrun test`. Never sent to the model.", nullable=True)
FUNCTION: Keys = {
    **_NAMED,
    "parameters": Key(MAPPING, "A JSON Schema for the arguments. Default: none.", nullable=True),
    "input_schema": Key(MAPPING, "Anthropic's name for `parameters`."),
    "strict": Key(FLAG, "Insist on, or opt out of, the provider's strict mode.", nullable=True),
    "input_examples": _EXAMPLES,
    "tests": _TESTS,
    **IGNORED,
}
CUSTOM: Keys = {
    **_NAMED,
    "format": Key(MAPPING, "A grammar for the input. Default: any text.", nullable=True),
    "input_examples": _EXAMPLES,
    "tests": _TESTS,
    **IGNORED,
}
# For each `type` that is a kind of handler, whose keys stand at the top level.
OWN_KINDS: dict[str, Keys] = {
    name: {key: each for key, each in _NAMED.items() if key != "handler"} | {**kind.keys, "tests": _TESTS}
    for name, kind in KINDS.items()
    if name not in BLOCK_KINDS
}
NAMESPACE: Keys = {**_NAMED, "tools": Key(LIST, "The members: function and custom tools.")}
# A built-in tool is sent as written, whatever its keys. These are the ones that toolrun fills in.
BUILTIN: Keys = {
    "headers": Key(TEXT_BY_NAME, "${NAME} takes a value from toolrun's environment.", nullable=True),
    "authorization": Key(TEXT, "${NAME} takes a value from toolrun's environment.", nullable=True),
}
GRAMMAR: Keys = {
    "syntax": Key(one_of("lark", "regex"), "The language of the definition."),
    "definition": Key(TEXT, "The grammar. Write a Lark grammar as a block under |."),
}
FORMAT: Keys = {
    "type": Key(one_of("grammar", "text"), "Whether a grammar binds the input."),
    **GRAMMAR,
    "grammar": Key(MAPPING, "Where Chat Completions puts `syntax` and `definition`."),
}
HANDLER: Keys = {
    **{name: key for kind in BLOCK_KINDS.values() for name, key in kind.keys.items()},
    "timeout": Key(SECONDS, "Seconds before the call is killed. Default: 120."),
    "max_output": Key(COUNT, "A longer result is cut to this many characters. Default: 50000."),
    "env": Key(TEXT_BY_NAME, "Variables to set. ${NAME} takes a value from toolrun's environment."),
    "pass_env": Key(TEXTS, "Secret variables to let through, such as AWS_*."),
    "cwd": Key(TEXT, "The folder to run in, relative to this file. Default: where toolrun was started."),
    "read_only": Key(FLAG, "It changes nothing, so it may run early and beside other such calls."),
    "parallel": Key(FLAG, "It changes things, but may run beside other parallel calls."),
    "confirm": Key(FLAG, "Each call needs approval."),
    "preview": Key(TEXT, "A script or function that shows what a call would do, for whoever approves it."),
    "allow": Key(MAPPING, "Confine the handler to these rights. {} is the tightest."),
}
ALLOW: Keys = {
    "read": Key(TEXT_LIST, "Paths in the home folder that it may read."),
    "write": Key(TEXT_LIST, "Paths that it may change. . is its working folder."),
    "network": Key(FLAG, "Whether it may connect anywhere."),
}
TEST: Keys = {
    "args": Key(MAPPING, "Run the handler with these arguments, and no model."),
    "prompt": Key(TEXT, "Ask the model this, and run no handler."),
    "expect": Key(MAPPING, "What must hold. Default: the call succeeds, or the model calls the tool."),
    "cwd": Key(TEXT, "The folder to run in, relative to this file."),
    "env": Key(TEXT_BY_NAME, "Variables to set for the handler."),
}
EXPECT_RESULT: Keys = {
    "contains": Key(TEXTS, "The result holds this text, or each of these."),
    "equals": Key(RESULT, "The whole result."),
    "matches": Key(TEXT, "A regular expression to search the result for."),
    "error": Key(FLAG_OR_TEXT, "The call fails; as text, with an error that holds it."),
}
RUN_TEST: Keys = {
    "args": Key(MAPPING, "The agent's arguments."),
    "prompt": Key(TEXT, "Added after its own prompt."),
    "given": Key(MAPPING, "By tool, the result that stands in for running it."),
    "expect": Key(MAPPING, "What must hold. Default: the run ends in an answer."),
}
EXPECT_RUN: Keys = {
    **EXPECT_RESULT,
    "json": Key(ANYTHING, "A subset of the answer."),
    "calls": Key(TEXT_LIST, "These tools are called in this order, perhaps among others."),
    "not_called": Key(TEXT_LIST, "None of these is called."),
    "max_turns": Key(COUNT, "The most replies that the run may take."),
    "max_cost": Key(DOLLARS, "The most that the run may cost."),
}
EXPECT_CALL: Keys = {
    "args": Key(MAPPING, "A subset of the arguments that the model gives."),
    "called": Key(FLAG, "false: the model does not call the tool."),
}

# Where a key belongs, for one that is right but misplaced; and other programs' names for a key.
_HOMES: tuple[tuple[Keys | tuple[str, ...], str], ...] = (
    (HANDLER, 'under "handler"'),
    (("properties", "required", "additionalProperties", "$defs"), 'under "parameters"'),
    (ALLOW, 'under "allow", in "handler"'),
    (GRAMMAR, 'under "format"'),
    (EXPECT_RESULT, 'under "expect", in a test with "args"'),
    (("called",), 'under "expect", in a test with "prompt"'),
    (("format",), 'in a tool with "type: custom"'),
    (("tools",), 'in a "type: namespace"; a file of several tools is a plain list'),
    (FUNCTION, "at the top level of a function tool"),
    (("system", "system_file", "approve", "max_turns", "token_budget"), 'in a tool with "type: agent"'),
)
_SYNONYMS = {
    **dict.fromkeys(("command", "cmd", "run", "script", "bash", "sh", "exec"), "shell"),
    **dict.fromkeys(("inputSchema", "schema", "params", "args", "inputs"), "parameters"),
    "arguments": "args",
    "environment": "env",
}


def read_keys(mapping: JsonObject, keys: Keys, place: Place) -> JsonObject:
    return read_mapping(mapping, keys, place, _unknown)


def _unknown(name: str, keys: Keys) -> str:
    message = f"unknown key {quoted(name)}"
    if lacks_space(name):
        return f"{message}; add a space after the colon"
    if not name.isprintable():
        return f"{message}; it holds a character that does not show, so type it again"
    if _SYNONYMS.get(name) in keys:
        return f'{message}; did you mean "{_SYNONYMS[name]}"?'
    if "system_file" in keys and name in ("base_url", "api_key_env", "headers"):
        return f"an agent has no {quoted(name)}; that goes in each user's own configuration"
    for home, where in _HOMES:
        if name in home:
            return f"{quoted(name)} does not belong here; it goes {where}"
    return message + did_you_mean(name, keys.keys() - IGNORED.keys())
