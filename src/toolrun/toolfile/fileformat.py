"""The keys of a tool file. The loader checks against these tables, and `toolrun schema` prints them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from toolrun.core.diagnostics import quoted
from toolrun.core.errors import did_you_mean
from toolrun.core.messages import JsonObject
from toolrun.yamlfile import Place

NAME_PATTERN = "[A-Za-z0-9_-]+"


class Mismatch(Exception):
    """A value is not of the kind that its key takes."""


class Kind(NamedTuple):
    expected: str
    schema: JsonObject
    convert: Callable[[Any, Place], Any]


class Key(NamedTuple):
    kind: Kind
    help: str
    nullable: bool = False  # providers' own examples write null for "not set"
    private: bool = False  # its value may be a secret, so no message repeats it


def _only(expected: str, schema: JsonObject, accepts: Callable[[Any], bool]) -> Kind:
    def convert(value: Any, place: Place) -> Any:
        if not accepts(value):
            raise Mismatch
        return value

    return Kind(expected, schema, convert)


def _one_of(*choices: str) -> Kind:
    return _only(" or ".join(map(quoted, choices)), {"enum": list(choices)}, lambda value: value in choices)


def _text(value: Any, place: Place) -> str:
    if isinstance(value, str):
        if "\0" in value:
            place.refuse(
                "text cannot hold a NUL character; to keep \\0 as it is, use single quotes", "bad-value"
            )
        return value
    if isinstance(value, int | float):
        return place.written()  # `shell: true` and `VERSION: 1.10` mean what they say
    raise Mismatch


def _texts(value: Any, place: Place) -> str | list[str]:
    if isinstance(value, list):
        return [_text(item, place.at(index)) for index, item in enumerate(value)]
    return _text(value, place)


def _text_by_name(value: Any, place: Place) -> dict[str, str]:
    if not isinstance(value, dict):
        raise Mismatch
    for name in value:
        if not name or not name.isprintable() or "=" in name or " " in name:
            place.at(name).refuse('this is not a name; write "NAME: value"', "bad-value", key=True)
    return {name: "" if item is None else _text(item, place.at(name)) for name, item in value.items()}


_SCALAR = {"type": ["string", "number", "boolean"]}
TEXT = Kind("text", _SCALAR, _text)
TEXTS = Kind("text or a list of texts", {"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]}, _texts)
TEXT_BY_NAME = Kind(
    "a mapping of names to text",
    {"type": "object", "additionalProperties": {"type": ["string", "number", "boolean", "null"]}},
    _text_by_name,
)
FLAG = _only("true or false", {"type": "boolean"}, lambda value: isinstance(value, bool))
MAPPING = _only("a mapping", {"type": "object"}, lambda value: isinstance(value, dict))
LIST = _only("a list", {"type": "array"}, lambda value: isinstance(value, list))
ANYTHING = _only("anything", {}, lambda value: True)
SECONDS = _only(
    "a number of seconds above 0 and up to 1000000",
    {"type": "number", "exclusiveMinimum": 0, "maximum": 10**6},
    lambda value: type(value) in (int, float) and 0 < value <= 10**6,
)
COUNT = _only(
    "a whole number above 0",
    {"type": "integer", "minimum": 1},
    lambda value: type(value) in (int, float) and value >= 1 and value == int(value),
)
RESULT = Kind(
    "text, or a JSON value",
    {"not": {"type": "null"}},
    lambda value, place: value if isinstance(value, dict | list) else _text(value, place),
)
FLAG_OR_TEXT = Kind(
    "true, false or text",
    _SCALAR,
    lambda value, place: value if isinstance(value, bool) else _text(value, place),
)

Keys = Mapping[str, Key]

_NAMED: Keys = {
    "type": Key(TEXT, "function (the default), custom, namespace, or a provider's built-in tool."),
    "name": Key(TEXT, "Letters, digits, _ and -. Default: the file's name."),
    "description": Key(TEXT, "What it does and when to use it, for the model.", nullable=True),
    "defer_loading": Key(FLAG, "Keep it out of the prompt until the model searches for it.", nullable=True),
    "handler": Key(MAPPING, "What runs a call. Never sent to the model."),
}
# Keys from providers' examples that toolrun has no use for, so that a pasted definition loads.
IGNORED: Keys = dict.fromkeys(
    ("allowed_callers", "cache_control", "eager_input_streaming", "input_examples", "output_schema"),
    Key(ANYTHING, "Accepted in a pasted definition, and not sent."),
)
_TESTS = Key(LIST, "Checks for `toolrun test`. Never sent to the model.", nullable=True)
FUNCTION: Keys = {
    **_NAMED,
    "parameters": Key(MAPPING, "A JSON Schema for the arguments. Default: none.", nullable=True),
    "input_schema": Key(MAPPING, "Anthropic's name for `parameters`."),
    "strict": Key(FLAG, "Insist on, or opt out of, the provider's strict mode.", nullable=True),
    "tests": _TESTS,
    **IGNORED,
}
CUSTOM: Keys = {
    **_NAMED,
    "format": Key(MAPPING, "A grammar for the input. Default: any text.", nullable=True),
    "tests": _TESTS,
    **IGNORED,
}
NAMESPACE: Keys = {**_NAMED, "tools": Key(LIST, "The members: function and custom tools.")}
# A built-in tool is sent as written, whatever its keys. These are the ones that toolrun fills in.
BUILTIN: Keys = {
    "headers": Key(TEXT_BY_NAME, "${NAME} takes a value from toolrun's environment.", nullable=True),
    "authorization": Key(TEXT, "${NAME} takes a value from toolrun's environment.", nullable=True),
}
GRAMMAR: Keys = {
    "syntax": Key(_one_of("lark", "regex"), "The language of the definition."),
    "definition": Key(TEXT, "The grammar. Write a Lark grammar as a block under |."),
}
FORMAT: Keys = {
    "type": Key(_one_of("grammar", "text"), "Whether a grammar binds the input."),
    **GRAMMAR,
    "grammar": Key(MAPPING, "Where Chat Completions puts `syntax` and `definition`."),
}
HANDLER: Keys = {
    "shell": Key(TEXT, "A script that reads $ARG_<NAME>. Bash runs it, unless it starts with #!."),
    "python": Key(TEXT, "file.py:function, package.module:function, or source that defines run."),
    "mcp": Key(TEXTS, "The URL of a namespace's MCP server, or the words of its command."),
    "interpreter": Key(TEXT, "A path or a command that starts another Python."),
    "timeout": Key(SECONDS, "Seconds before the call is killed. Default: 120."),
    "max_output": Key(COUNT, "A longer result is cut to this many characters. Default: 50000."),
    "env": Key(TEXT_BY_NAME, "Variables to set. ${NAME} takes a value from toolrun's environment."),
    "pass_env": Key(TEXTS, "Secret variables to let through, such as AWS_*."),
    "headers": Key(TEXT_BY_NAME, "HTTP headers for an MCP server's URL."),
    "cwd": Key(TEXT, "The folder to run in, relative to this file. Default: where toolrun was started."),
    "read_only": Key(FLAG, "It changes nothing, so it may run early and beside other such calls."),
    "parallel": Key(FLAG, "It changes things, but may run beside other parallel calls."),
    "confirm": Key(FLAG, "Each call needs approval."),
    "returns": Key(_one_of("files", "text"), "files: the script prints the paths of files to return."),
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
EXPECT_CALL: Keys = {
    "args": Key(MAPPING, "A subset of the arguments that the model gives."),
    "called": Key(FLAG, "false: the model does not call the tool."),
}

# Where a key belongs, for one that is right but misplaced; and other programs' names for a key.
_HOMES: tuple[tuple[Keys | tuple[str, ...], str], ...] = (
    (HANDLER, 'under "handler"'),
    (("properties", "required", "additionalProperties", "$defs"), 'under "parameters"'),
    (GRAMMAR, 'under "format"'),
    (EXPECT_RESULT, 'under "expect", in a test with "args"'),
    (("called",), 'under "expect", in a test with "prompt"'),
    (("format",), 'in a tool with "type: custom"'),
    (("tools",), 'in a "type: namespace"; a file of several tools is a plain list'),
    (FUNCTION, "at the top level of a function tool"),
)
_SYNONYMS = {
    **dict.fromkeys(("command", "cmd", "run", "script", "bash", "sh", "exec"), "shell"),
    **dict.fromkeys(("inputSchema", "schema", "params", "args", "inputs"), "parameters"),
    "arguments": "args",
    "environment": "env",
}


def read_keys(mapping: JsonObject, keys: Keys, place: Place) -> JsonObject:
    """The entries that are known and of the right kind. The others are refused."""
    values = {}
    for name, value in mapping.items():
        if (key := keys.get(name)) is None:
            place.at(name).refuse(_unknown(name, keys), "unknown-key", key=True)
        elif value is not None or not key.nullable:
            try:
                values[name] = key.kind.convert(value, place.at(name))
            except Mismatch:
                message = f"{quoted(name)} must be {key.kind.expected}"
                place.at(name).refuse(
                    message if key.private else mismatch(quoted(name), key.kind, value), "bad-value"
                )
    return values


def mismatch(subject: str, kind: Kind, value: Any) -> str:
    message = f"{subject} must be {kind.expected}, but is {'empty' if value is None else quoted(value)}"
    if kind is TEXT and isinstance(value, dict | list):
        return f"{message}; put the whole value in quotes"
    if kind is MAPPING and isinstance(value, str) and lacks_space(value):
        return f"{message}; add a space after the colon"
    if isinstance(value, str) and "enum" in kind.schema:
        return message + did_you_mean(value, kind.schema["enum"])
    return message


def lacks_space(text: str) -> bool:
    """Whether text looks like `key:value`, which YAML reads as one string."""
    name, _, rest = text.partition(":")
    return name.lstrip("$").isidentifier() and bool(rest) and not rest.startswith((" ", "//"))


def _unknown(name: str, keys: Keys) -> str:
    message = f"unknown key {quoted(name)}"
    if lacks_space(name):
        return f"{message}; add a space after the colon"
    if not name.isprintable():
        return f"{message}; it holds a character that does not show, so type it again"
    if _SYNONYMS.get(name) in keys:
        return f'{message}; did you mean "{_SYNONYMS[name]}"?'
    for home, where in _HOMES:
        if name in home:
            return f"{quoted(name)} does not belong here; it goes {where}"
    return message + did_you_mean(name, keys.keys() - IGNORED.keys())
