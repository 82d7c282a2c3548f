"""Seeded changes to good files. MUTATIONS=100000 makes a fuzzer of these tests."""

import copy
import json
import os
import random

import pytest
import yaml
from jsonschema import Draft202012Validator

from toolrun.lint import formats, validate
from toolrun.lint.rule import LOAD_RULES
from toolrun.schema import keywords
from toolrun.schema.walk import walk
from toolrun.toolfile import fileformat
from toolrun.toolfile.editor_schema import file_schema
from toolrun.toolfile.load import load_files, load_tools

COUNT = int(os.environ.get("MUTATIONS", 500))
TARGETS = ("openai", "anthropic", "gemini")
GOOD = [
    """
description: Search notes.  # shown to the model
strict: true
parameters:
  type: object
  properties:
    query: {type: string, pattern: '^\\w+', description: Words.}
    limit: {type: integer, minimum: 1, default: 5}
    tags: {type: array, items: {$ref: '#/$defs/Tag'}, default: [home]}
    since: {anyOf: [{type: string, format: date}, {type: integer}]}
  required: [query]
  $defs:
    Tag: {type: string, enum: [home, work]}
handler:
  shell: |
    case "${ARG_SINCE:-}" in '') n=$((ARG_LIMIT + 1)) ;; esac
    grep -- "$ARG_QUERY" <<END | head -n "$(echo `echo 3`)"
    $ARG_TAGS
    END
  env: {LEVEL: "1"}
  pass_env: [A_*]
  timeout: 3
tests:
  - {args: {query: a}, expect: {matches: a+, contains: [a]}, cwd: .}
  - {prompt: Find a., expect: {args: {query: a}}}
""",
    """
type: function
function:
  parameters: &shape
    properties:
      tree: {type: object, properties: {child: {$ref: '#/properties/tree'}}, additionalProperties: false}
handler:
  python: |
    def run(tree=None):
        return tree
""",
    """
type: namespace
handler: {confirm: true}
tools:
  - {name: one, input_schema: {type: object}, defer_loading: true, handler: {shell: date}}
  - type: custom
    name: two
    format: {type: grammar, syntax: regex, definition: '[a-z]+'}
    handler: {shell: 'echo "$ARG_INPUT"'}
    tests: [{args: {input: abc}}]
""",
]
ELSEWHERE = [
    "{type: namespace, handler: {mcp: 'http://127.0.0.1:9/', headers: {Authorization: abc}}}",
    "[{type: mcp, server_label: a, headers: {A: b}, authorization: c}, {type: web_search}]",
]
TABLES = (
    fileformat.FUNCTION,
    fileformat.HANDLER,
    fileformat.FORMAT,
    fileformat.TEST,
    fileformat.EXPECT_RESULT,
)
NAMES = [*keywords.KEYWORDS, *(name for table in TABLES for name in table), "function", "custom", "tools", ""]
VALUES = [
    *(
        None,
        True,
        False,
        0,
        -1,
        2,
        2.0,
        1.5,
        10**30,
        "",
        " ",
        "a",
        "(",
        "#",
        "#/$defs/Tag",
        "é\n",
        "a.py:f",
        "\0",
    ),
    *("string", "array", "object", "custom", "namespace", "lark", "text", "{{query}}", "#!"),
    *([], ["a"], ["a", "a"], [1], [None], [[]], [{}], ["string", "null"], [{"type": "string"}]),
    *({}, {"a": {}}, {"a": ["b"]}, {"a": 1}, {"a": True}, {"type": "object"}, {"$ref": "#"}),
]
SCRAPS = [
    *"'\"`$\\{}[]()<>|&*!#%@:,-? \t\n\0\x85\u2028\ufeffé",
    ": ",
    "- ",
    "---\n",
    "<<: ",
    "*shape",
    "&a ",
    "${",
]


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


def with_changed_values(value, dice, names=NAMES):
    for _ in range(dice.randint(1, 3)):
        holder, new = dice.choice(list(containers(value))), copy.deepcopy(dice.choice(VALUES))
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        action = dice.choice(["add", "replace", "delete"]) if keys else "add"
        if action == "delete":
            del holder[dice.choice(keys)]
        elif action == "replace":
            holder[dice.choice(keys)] = new
        elif isinstance(holder, dict):
            holder[dice.choice(names)] = new
        else:
            holder.append(new)
    return value


def with_changed_text(text, dice):
    for _ in range(dice.randint(1, 3)):
        at = dice.randrange(len(text))
        text = text[:at] + dice.choice([*SCRAPS, ""]) + text[at + dice.choice([0, 0, 1, 9]) :]
    return text


def mutants(seeds, count):
    dice, values = random.Random(count), [yaml.safe_load(text) for text in seeds]
    for _ in range(count // 2):
        yield with_changed_text(dice.choice(seeds), dice)
        yield json.dumps(with_changed_values(copy.deepcopy(dice.choice(values)), dice), indent=1)


def test_the_good_files_are_good(tmp_path):
    for number, text in enumerate(GOOD + ELSEWHERE):
        (tmp_path / f"t{number}.yaml").write_text(text)

    assert validate([str(tmp_path)], TARGETS).count_of("error") == 0


def test_validate_never_raises_and_what_passes_loads(tmp_path):
    file = tmp_path / "tool.yaml"
    for text in mutants(GOOD + ELSEWHERE, COUNT):
        file.write_text(text)

        report = validate([str(file)], TARGETS)

        assert formats.as_text(report).count(f"{file}:") >= len(report.diagnostics)
        assert all(found.line >= 1 and found.column >= 1 and found.rule for found in report.diagnostics), text
        if not any(found.rule in LOAD_RULES for found in report.diagnostics):
            assert load_tools([str(file)]), text


def test_what_passes_is_sent_on_every_api(toolrun, server, api):
    for number, text in enumerate(mutants(GOOD, COUNT)):
        toolrun.write(f"tools.d/t{number}.yaml", text)
    for found in validate([str(toolrun.cwd / "tools.d")], TARGETS).diagnostics:
        if found.severity == "error" and os.path.exists(found.path):
            os.remove(found.path)
    assert len(load_tools([str(toolrun.cwd / "tools.d")])) > 30
    server.script("done", "done")

    for native in ([], ["strict", "namespaces", "tool_search", "custom_tools"]):
        toolrun.config(native=native)
        assert toolrun("once", "go", code=0).stdout == "done\n"


def test_the_keyword_table_agrees_with_the_metaschema():
    metaschema = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    dice, seed = random.Random(1), yaml.safe_load(GOOD[0])["parameters"]
    schemas = [{keyword: value} for keyword in keywords.KEYWORDS for value in VALUES]
    schemas += [
        with_changed_values(copy.deepcopy(seed), dice, list(keywords.KEYWORDS)) for _ in range(COUNT // 2)
    ]
    for schema in schemas:
        is_valid = not any(list(keywords.malformed(node)) for _, node in walk(schema))

        assert is_valid == metaschema.is_valid(schema), schema


def test_the_printed_schema_agrees_with_the_loader(tmp_path):
    editor, file = Draft202012Validator(file_schema()), tmp_path / "tool.yaml"
    for text in mutants(GOOD + ELSEWHERE, COUNT):
        file.write_text(text)
        loaded = load_files([str(file)])
        documents = loaded.files[0].documents
        if not loaded.faults:
            assert all(map(editor.is_valid, documents)), text
        elif any(found.message.startswith("unknown key") for found in loaded.faults):
            assert not all(map(editor.is_valid, documents)), text


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_schema_prints_a_valid_json_schema(toolrun, flags):
    schema = toolrun("schema", *flags, code=0).json

    Draft202012Validator.check_schema(schema)
    assert schema["$defs"]["handler"]["properties"].keys() == fileformat.HANDLER.keys()
