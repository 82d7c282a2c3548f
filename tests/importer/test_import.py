import contextlib
import json
import random
import re
import signal
import sys
from pathlib import Path

import pytest

from toolrun.core.errors import UsageError
from toolrun.importer.definitions import read_definitions
from toolrun.importer.folder import ToolsFolder
from toolrun.importer.yaml_text import to_yaml
from toolrun.toolfile.load import load_tools
from toolrun.yamlfile import YamlFile

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "weather", "description": "Tell the weather."}

SHOP = '''
    from __future__ import annotations
    import datetime, enum, os
    from dataclasses import dataclass, field
    from os.path import join
    from typing import Annotated, Callable, Literal
    from pydantic import BaseModel, Field
    from sizes import Size

    print("noise while loading")

    @dataclass
    class Address:
        """Where it goes.

        Attributes:
            city: A city, such as Oslo.
        """
        city: str
        lines: list[str] = field(default_factory=list)

    class Item(BaseModel):
        title: str = Field(description="What to buy.")
        count: int = Field(1, ge=1)
        parts: list[Item] = []

    async def order(
        item: Item,
        to: Address,
        size: Size = Size.SMALL,
        gift: Literal["yes", "no"] = "no",
        day: datetime.date | None = None,
        tip: Annotated[int, "In cents.", Field(le=500)] = 0,
        account: str = os.environ.get("ACCOUNT", "guest"),
        log: Callable = print,
    ):
        """Place an order
        with the shop.

        Args:
            gift: Whether to wrap it.
        """
        return f"{item!r} {to!r} {size} {gift} {day!r} {account}"

    def upload(data: bytes): ...
    def _helper(): ...
    def main(): ...
'''
ORDER = """\
name: order
description: Place an order with the shop.
parameters:
  type: object
  properties:
    item: {$ref: '#/$defs/Item'}
    to:
      type: object
      description: Where it goes.
      properties:
        city: {type: string, description: 'A city, such as Oslo.'}
        lines: {type: array, items: {type: string}}
      required: [city]
    size: {type: string, enum: [small, large], default: small}
    gift:
      type: string
      description: Whether to wrap it.
      enum: ['yes', 'no']
      default: 'no'
    day: {type: string, format: date}
    tip: {type: integer, description: In cents., maximum: 500, default: 0}
    account: {type: string}
  required: [item, to]
  $defs:
    Item:
      type: object
      properties:
        title: {type: string, description: What to buy.}
        count: {type: integer, default: 1, minimum: 1}
        parts: {type: array, default: [], items: {$ref: '#/$defs/Item'}}
      required: [title]
handler:
  python: ../src/shop.py:order
"""


def loaded(toolrun):
    return {tool.name: tool for tool in load_tools([str(toolrun.cwd / "tools.d")])}


def test_a_function_becomes_a_readable_tool_that_runs(toolrun):
    toolrun.write("src/shop.py", SHOP)
    toolrun.write(
        "src/sizes.py", "import enum\nSize = enum.Enum('Size', {'SMALL': 'small', 'LARGE': 'large'})"
    )

    run = toolrun("import", "src/shop.py", env={"ACCOUNT": "at-import"}, code=1)

    assert run.stdout == "wrote tools.d/order.yaml\n"
    assert '"log" is left out' in run.stderr
    assert 'upload was not imported: "data" has the type bytes' in run.stderr
    assert toolrun.read("tools.d/order.yaml") == ORDER
    arguments = {"item": {"title": "tea"}, "to": {"city": "Oslo"}, "day": "2030-01-02"}
    assert toolrun("call", "order", json.dumps(arguments), code=0).stdout == (
        "Item(title='tea', count=1, parts=[]) Address(city='Oslo', lines=[]) Size.SMALL no "
        "datetime.date(2030, 1, 2) guest\n"
    )


def test_each_docstring_style_and_kind_of_default_is_understood(toolrun):
    source = '''
        from typing import Optional
        from pydantic import Field

        def sphinx(a: Optional[int], b: Optional[int] = 5, password: str = "hunter2", *more, **extra):
            """One.

            :param a: The first.
            """

        def numpy(a: set[str], b=-1.5, c: int = Field(5), d: list[int] = Field(default_factory=list)):
            """Two.

            Parameters
            ----------
            a : set
                The first.
            """
    '''
    toolrun.write("f.py", source)

    toolrun("import", "f.py", code=0)

    sphinx, numpy = (loaded(toolrun)[name].parameters for name in ("sphinx", "numpy"))
    assert sphinx["properties"] == {
        "a": {"type": ["integer", "null"], "description": "The first."},
        "b": {"type": ["integer", "null"], "default": 5},
        "password": {"type": "string"},
    }
    assert numpy["properties"] == {
        "a": {"type": "array", "description": "The first.", "items": {"type": "string"}, "uniqueItems": True},
        "b": {"type": "number", "default": -1.5},
        "c": {"type": "integer", "default": 5},
        "d": {"type": "array", "items": {"type": "integer"}},
    }
    assert (sphinx["required"], numpy["required"]) == (["a"], ["a", "d"])


@pytest.mark.parametrize(
    ("source", "content", "cause"),
    [
        ("f.py:serch", "def search(): ...", 'did you mean "search"?'),
        ("f.py", "x = 1", "no public function"),
        ("f.py", "def f(:", "SyntaxError"),
        ("f.py", "import not_installed", "virtual environment"),
        ("f.py", "import os; os._exit(3)", "loading f.py"),
        ("f.json", '{"name": "a"\n"b"}', "f.json:2:1: this is not JSON"),
        ("f.json", '{"name": "a", "name": "b"}', '"name" stands twice'),
        ("f.json", '{"name": "é"}'.encode("cp1252"), "save it as UTF-8"),
        ("f.json", '{"name": "a", "schema": {"properties": {}}}', 'under "parameters"'),
        ("f.json", '{"type": "fn", "function": {"name": "a"}}', 'its type is "fn", not "function"'),
        ("f.json", "[]", "no tool to import"),
        pytest.param("f.json", "[" * 5000 + "]" * 5000, "nested past", id="deep"),
    ],
)
def test_a_source_that_cannot_be_used_names_the_cause(toolrun, source, content, cause):
    toolrun.write(source.partition(":")[0], content)

    assert cause in toolrun("import", source, code=2).stderr
    assert not (toolrun.cwd / "tools.d").exists()


def test_every_providers_shape_gives_the_same_tool(toolrun):
    capitals = {"type": "OBJECT", "properties": {"city": {"type": "STRING"}}, "required": ["city"]}
    lines = [
        {"type": "function", "function": WEATHER | {"parameters": SCHEMA}},
        [{"type": "function", **WEATHER, "parameters": SCHEMA, "strict": None}],
        {"model": "m", "tools": [WEATHER | {"type": "custom", "input_schema": SCHEMA}]},
        {"result": {"tools": [WEATHER | {"inputSchema": SCHEMA, "annotations": {}}]}},
        {"tools": [{"functionDeclarations": [WEATHER | {"parameters": capitals}]}]},
    ]
    toolrun.write("tools.jsonl", "\r\n".join(map(json.dumps, lines)).encode("utf-16"))

    toolrun("import", "tools.jsonl", code=0)

    tools = loaded(toolrun)
    assert list(tools) == ["weather", "weather_2", "weather_3", "weather_4", "weather_5"]
    assert all(
        (tool.description, tool.parameters) == ("Tell the weather.", SCHEMA) for tool in tools.values()
    )
    assert toolrun("validate", code=1).stdout.count("[todo-handler]") == 5


def test_custom_tools_namespaces_and_built_in_tools_carry_over(toolrun):
    grammar = {"type": "grammar", "grammar": {"syntax": "regex", "definition": r"\d+"}}
    tools = [
        {"type": "custom", "custom": {"name": "digits", "format": grammar}},
        {"type": "namespace", "name": "crm", "tools": [{"name": "find all", "defer_loading": True}]},
        {"type": "web_search"},
    ]

    toolrun("import", "-", stdin=json.dumps(tools), code=0)

    found = loaded(toolrun)
    assert found["digits"].grammar == ("regex", r"\d+")
    assert found["crm.find_all"].defer_loading
    assert found["web_search"].definition == {"type": "web_search"}


def test_no_name_leaves_the_folder_hides_a_file_or_becomes_code(toolrun):
    names = ["../../up", "/abs", "_private", "$(touch x)", "Año", "ano", "天气", "a" * 70, "a" * 71]

    toolrun("import", "-", stdin=json.dumps([{"name": name} for name in names]), code=0)

    expected = {"up", "abs", "private", "touch_x", "Ano", "ano_2", "tool", "a" * 64, "a" * 62 + "_2"}
    assert set(loaded(toolrun)) == expected
    assert "TODO: write the handler for touch_x" in toolrun("call", "touch_x", "--json", code=1).stdout
    assert [path.name for path in toolrun.cwd.iterdir()] == ["tools.d"]


def test_nothing_is_overwritten_and_the_folder_still_loads(toolrun):
    toolrun.write("tools.d/a.yaml", "{name: b, handler: {shell: echo mine}}")
    tools = [{"name": "a"}, {"name": "b"}, {"name": "c", "parameters": {"type": "array"}}, {"name": "d"}]

    files = toolrun("import", "-", "--json", stdin=json.dumps(tools), code=1).json["files"]

    assert [(file["status"], file["path"]) for file in files] == [
        ("exists", "tools.d/a.yaml"),
        ("exists", "tools.d/a.yaml"),
        ("failed", None),
        ("written", "tools.d/d.yaml"),
    ]
    assert {name: tool.handler.source[:9] for name, tool in loaded(toolrun).items()} == {
        "b": "echo mine",
        "d": 'echo "TOD',
    }


def test_mcp_servers_are_imported_without_their_secrets(toolrun):
    servers = {
        "files": {
            "command": "npx -y @scope/server-files@1.2 /srv",
            "env": {"LEVEL": "info"},
        },
        "env": {"command": "a", "env": {"API_KEY": "hunter", "DB": "user=me pw=hunter", "B": "${env:OTHER}"}},
        "args": {"command": "a b", "args": ["--token", "hunter", "pg://me:hunter@db", "--password=hunter"]},
        "web": {"url": "https://example.com/mcp", "headers": {"Authorization": "Bearer hunter"}},
        "query": {"url": "https://example.com/mcp?api_key=hunter"},
        "path": {"url": "https://example.com/s/hunter1a2b3c4d5e/mcp"},
    }
    builtin = {"type": "mcp", "server_label": "hosted", "authorization": "hunter"}

    run = toolrun("import", "-", stdin=json.dumps([{"mcpServers": servers}, builtin]), code=1)

    written = "".join(path.read_text() for path in toolrun.cwd.glob("tools.d/*"))
    assert "hunter" not in written + run.stdout + run.stderr
    assert "set WEB_AUTHORIZATION" in run.stderr
    assert "query was not imported" in run.stderr
    files, env, args, web = (loaded(toolrun)[name].handler for name in ("files", "env", "args", "web"))
    assert (files.settings.command, files.env) == (
        ("npx", "-y", "@scope/server-files@1.2", "/srv"),
        {"LEVEL": "info"},
    )
    assert env.env == {"API_KEY": "${API_KEY}", "DB": "${DB}", "B": "${OTHER}"}
    assert (
        args.settings.command[2] == """exec 'a b' --token "${ARGS_ARG_2}" "${ARGS_ARG_3}" "${ARGS_ARG_4}\""""
    )
    assert list(args.env) == ["ARGS_ARG_2", "ARGS_ARG_3", "ARGS_ARG_4"]
    assert web.settings.headers == {"Authorization": "Bearer ${WEB_AUTHORIZATION}"}


def test_any_text_reads_back_exactly():
    pieces = [*" \n\t\r:#-?,[]{}'\"\\&*!|>%@`~=.é天\x85\u2028\ufeff\x1b😀", "<<", "---", "word " * 25]
    pieces += ["1", "08", "e3", "0o7", "0x1F", "null", "True", "no", ".inf", "12:30"]
    rng = random.Random(1)
    for _ in range(600):
        a, b, c = ("".join(rng.choices(pieces, k=rng.randrange(5))) for _ in "abc")
        properties = {b: {"description": c, "enum": [a, b, 1e-7, 1e22, None]}}
        definition = {"description": a, "parameters": {"properties": properties}}

        assert YamlFile("t.yaml", to_yaml(definition).encode()).documents == [definition]


def test_every_real_tool_is_imported_exactly(toolrun, corpus):
    rows = [json.loads(line) for line in (corpus / "tools.jsonl").read_text(encoding="utf-8").splitlines()]

    files = toolrun("import", corpus / "tools.jsonl", "--json", code=0, timeout=120).json["files"]

    tools = loaded(toolrun)
    for row, file in zip(rows, files, strict=True):
        tool = tools[file["name"]]
        assert (tool.description, tool.parameters) == (row["description"].strip(), row["parameters"])


def test_the_example_in_the_manual_is_what_import_writes(toolrun):
    manual = (Path(__file__).parents[2] / "docs/importing.md").read_text(encoding="utf-8")
    source, written = re.search(r"(?s)```python\n(.*?)```\s*```yaml\n(.*?)```", manual).groups()
    toolrun.write("shop.py", f"from typing import Literal\n{source}")

    toolrun("import", "shop.py:order", code=0)

    assert toolrun.read("tools.d/order.yaml") == written


def test_mangled_json_is_imported_or_refused_and_never_crashes(tmp_path):
    server = {"command": "a", "args": ["b"], "env": {"A": "b"}, "cwd": "."}
    servers = {"a": server, "b": {"url": "https://example.com", "headers": {"Accept": "c"}}}
    member = {"type": "function", "function": WEATHER | {"parameters": SCHEMA}}
    good = [{"type": "namespace", "name": "n", "tools": [member]}, member, {"mcpServers": servers}]
    good += [
        {"type": "mcp", "headers": {"A": "b"}},
        {"type": "custom", "name": "c", "format": {"type": "text"}},
    ]
    junk = [None, True, 1, float("nan"), "", "'", "\ud800", "function", [], [[]], [None], {}, {"a": {}}]
    rng = random.Random(1)

    def mangled(value):
        if rng.random() < 0.06:
            return rng.choice(junk)
        if isinstance(value, dict):
            return {key: mangled(item) for key, item in value.items()}
        return list(map(mangled, value)) if isinstance(value, list) else value

    for attempt in range(300):
        folder = str(tmp_path / str(attempt))
        with contextlib.suppress(UsageError):
            drafts = read_definitions("f.json", json.dumps(list(map(mangled, good))).encode())
            list(ToolsFolder(folder).write(drafts))

    assert all(load_tools([str(folder)]) for folder in tmp_path.iterdir())
    assert len(list(tmp_path.iterdir())) > 200


def test_an_import_that_is_killed_while_it_writes_leaves_no_part_of_a_file(toolrun):
    toolrun.write("tools.json", json.dumps([{"name": "a"}, {"name": "b", "description": "long " * 2000}]))
    # The limit on a file's size kills it in the middle of the second file.
    dying = "from signal import *; signal(SIGXFSZ, SIG_DFL); from toolrun.__main__ import main; main()"
    limited = ["sh", "-c", 'ulimit -c 0; ulimit -f 2; exec "$@"', "sh", sys.executable, "-B", "-c", dying]

    assert toolrun("import", "tools.json", command=limited).code == -signal.SIGXFSZ

    assert [tool["name"] for tool in toolrun("list", "--json", code=0).json["tools"]] == ["a"]
    toolrun("import", "tools.json", code=0)
    assert [tool["name"] for tool in toolrun("list", "--json", code=0).json["tools"]] == ["a", "b"]
