import os
import subprocess
import sys

import pytest

from toolrun.core.diagnostics import FileFaults
from toolrun.core.errors import UsageError
from toolrun.core.tool import Grammar, HandlerSpec, Namespace, ToolTest
from toolrun.toolfile.load import load_tools

HANDLER = "handler: {shell: date}\n"
SCHEMA = "{type: object, properties: {q: {type: string}}}"


@pytest.fixture
def load(tmp_path):
    def run(text, name="probe.yaml"):
        (tmp_path / name).write_text(text)
        return load_tools([str(tmp_path / name)])

    return run


def faults(action, *arguments):
    with pytest.raises(FileFaults) as caught:
        action(*arguments)
    return caught.value.diagnostics


@pytest.mark.parametrize(
    "text",
    [
        f"name: find\ndescription: Find.\nparameters: {SCHEMA}",
        f"type: function\nfunction: {{name: find, description: Find., parameters: {SCHEMA}}}",
        f"type: function\nname: find\ndescription: Find.\nparameters: {SCHEMA}\nstrict: null",
        f"name: find\ndescription: Find.\ninput_schema: {SCHEMA}\ncache_control: {{type: ephemeral}}",
        f"type: custom\nname: find\ndescription: Find.\ninput_schema: {SCHEMA}",
    ],
)
def test_each_providers_shape_loads_as_the_same_tool(load, text):
    [tool] = load(HANDLER + text)

    assert (tool.name, tool.kind, tool.description, tool.strict) == ("find", "function", "Find.", None)
    assert tool.parameters == {"type": "object", "properties": {"q": {"type": "string"}}}


@pytest.mark.parametrize("parameters", ["", "parameters:", "parameters: {}", "parameters: {type: object}"])
def test_a_tool_needs_only_a_handler(load, parameters):
    [tool] = load(HANDLER + parameters)

    assert (tool.name, tool.parameters) == ("probe", {"type": "object", "properties": {}})


@pytest.mark.parametrize(
    "text",
    [
        "type: custom\nformat:\n  type: grammar\n  syntax: regex\n  definition: |\n    a+\n",
        "type: custom\ncustom: {format: {type: grammar, grammar: {syntax: regex, definition: a+}}}",
    ],
)
def test_a_custom_tool_loads_in_both_shapes(load, text):
    [tool] = load(HANDLER + text)

    assert (tool.kind, tool.grammar) == ("custom", Grammar("regex", "a+"))
    assert tool.parameters["required"] == ["input"]


def test_every_handler_key_and_test_key_is_read(load, tmp_path):
    [tool] = load(
        """
        handler:
          python: a.py:run
          interpreter: uv run python
          timeout: 1.5
          max_output: 1e3
          env: {VERSION: 1.10, DEBUG: true, ZIP: 0123}
          pass_env: [AWS_*]
          cwd: ../up
          read_only: true
          parallel: true
          confirm: false
          returns: files
        tests:
          - {args: {a: 1}, expect: {equals: 2.50}, cwd: here, env: {A: b}}
          - {prompt: Hello, expect: {called: false}}
        """
    )

    folder = tmp_path.resolve()
    assert tool.handler == HandlerSpec(
        *("python", "a.py:run", str(folder), tool.handler.settings),
        timeout=1.5,
        max_output=1000,
        env={"VERSION": "1.10", "DEBUG": "true", "ZIP": "0123"},
        pass_env=("AWS_*",),
        cwd=str(folder.parent / "up"),
        read_only=True,
        parallel=True,
        confirm=False,
    )
    assert tool.handler.settings.interpreter == "uv run python"
    assert tool.tests == (
        ToolTest(15, {"equals": "2.50"}, args={"a": 1}, cwd=str(folder / "here"), env={"A": "b"}),
        ToolTest(16, {"called": False}, prompt="Hello"),
    )


def test_a_namespace_gives_its_members_its_name_and_settings(load):
    find, drop = load(
        """
        type: namespace
        name: crm
        description: Customers.
        defer_loading: true
        handler: {confirm: true, timeout: 5, env: {A: a}}
        tools:
          - {name: find, handler: {shell: ls, env: {B: b}}, defer_loading: false}
          - {name: drop, handler: {shell: rm, confirm: false, timeout: 9}}
        """
    )

    assert (find.name, find.namespace, find.line) == ("crm.find", Namespace("crm", "Customers."), 8)
    assert (find.defer_loading, drop.defer_loading) == (False, True)
    assert (find.handler.timeout, drop.handler.timeout, find.handler.env) == (5, 9, {"A": "a", "B": "b"})
    assert drop.handler.confirm


def test_servers_and_built_in_tools_load(load):
    local, remote, search, hosted = load(
        """
        - {type: namespace, name: local, handler: {mcp: [server, --port, 80]}}
        - {type: namespace, name: remote, handler: {mcp: "http://127.0.0.1:9/mcp", headers: {X-Key: "${K}"}}}
        - {type: web_search_20250305, name: web_search, max_uses: 2}
        - {type: mcp, server_label: wiki}
        """
    )

    assert (local.kind, local.handler.settings.command) == ("server", ("server", "--port", "80"))
    assert (remote.handler.source, remote.handler.settings.headers) == (
        "http://127.0.0.1:9/mcp",
        {"X-Key": "${K}"},
    )
    assert search.definition == {"type": "web_search_20250305", "name": "web_search", "max_uses": 2}
    assert (search.name, hosted.name, hosted.kind) == ("web_search", "wiki", "builtin")


MEMBER = "{name: find, handler: {shell: ls}}"


@pytest.mark.parametrize(
    ("text", "rule", "words"),
    [
        ("", "no-tool", "defines no tool"),
        ("# later\n---\n", "no-tool", "defines no tool"),
        ("[]", "no-tool", "defines no tool"),
        ("just words", "bad-value", "must be a mapping"),
        ("name: a", "no-handler", "no handler"),
        ("handler: {timeout: 3}", "no-handler", "nothing to run"),
        ("handler:", "bad-value", "is empty"),
        (HANDLER + "descripton: x", "unknown-key", 'did you mean "description"'),
        (HANDLER + "Name: x", "unknown-key", 'did you mean "name"'),
        (HANDLER + "confirm: true", "unknown-key", 'under "handler"'),
        (HANDLER + "required: [a]", "unknown-key", 'under "parameters"'),
        (HANDLER + "\u00a0\u00a0timeout: 3", "unknown-key", "does not show"),
        (HANDLER + "function: {}\nname: x", "unknown-key", 'goes under "function"'),
        (HANDLER + "function: {}\nparameters: {}", "unknown-key", 'goes under "function"'),
        ("handler: {command: ls}", "unknown-key", 'did you mean "shell"'),
        ("handler: {shell: ls, confirm: yes}", "bad-value", "true or false"),
        ("handler: {shell: ls, confirm: }", "bad-value", "true or false"),
        ("handler: {shell: ls, timeout: 30s}", "bad-value", "seconds"),
        ("handler: {shell: ls, python: a.py:b}", "bad-value", "keep one"),
        ("handler:\n  shell: {ls}", "bad-value", "in quotes"),
        ("handler:\n  shell: [ -f x ]", "bad-value", "in quotes"),
        ("handler:\n  shell:ls", "bad-value", "space after the colon"),
        ('handler: {shell: "tr \\0 x"}', "bad-value", "NUL"),
        ("handler: {mcp: [server]}", "bad-value", "type: namespace"),
        ("type: namespace\nhandler: {mcp: npx server}", "bad-value", "as a list"),
        ("type: namespace\ntools: []", "no-tool", "needs"),
        ("type: namespace\ntools: [{type: web_search}]", "unknown-type", "only function and custom"),
        (HANDLER + "type: fuction", "unknown-type", 'did you mean "function"'),
        ("type: Function", "unknown-type", 'did you mean "function"'),
        ("type: web_serch_20250305", "unknown-type", 'did you mean "web_search_20250305"'),
        (HANDLER + "type: shell", "unknown-type", 'delete "type"'),
        (HANDLER + "name: mail.send", "bad-name", "name: mail_send"),
        (HANDLER + "name: météo du jour", "bad-name", "name: meteo_du_jour"),
        (HANDLER + "parameters: {town: {type: string}}", "root-schema", '"properties:"'),
        (HANDLER + "parameters: {type: {type: string}}", "root-schema", '"properties:"'),
        (HANDLER + "parameters: {town: string}", "root-schema", '"properties:"'),
        (HANDLER + "parameters: {type: object, propertes: {}}", "root-schema", 'did you mean "properties"'),
        (HANDLER + "parameters: {type: array, items: {}}", "root-schema", "one of its properties"),
        (HANDLER + "parameters: {type: object, properties: []}", "root-schema", "must be a mapping"),
        (HANDLER + "parameters: {type: object, required: }", "root-schema", "must be a list"),
        (HANDLER + "tests: [{args: {}, prompt: p}]", "bad-value", "not both"),
        (HANDLER + "tests: [{args: {}, expect: {called: false}}]", "unknown-key", 'with "prompt"'),
        (f"- {MEMBER}\n- {MEMBER}", "duplicate-name", "probe.yaml:1"),
        (
            f"{HANDLER}name: crm__find\n---\ntype: namespace\nname: crm\ntools: [{MEMBER}]",
            "duplicate-name",
            'same flat name as "crm__find"',
        ),
    ],
)
def test_a_fault_stops_the_load_and_says_what_to_do(load, text, rule, words):
    [found] = faults(load, text)

    assert found.rule == rule, found
    assert words in found.message


def test_a_files_name_that_is_no_tool_name_is_explained(load):
    [found] = faults(load, HANDLER, "get time.yaml")

    assert 'add "name: get_time"' in found.message


def test_a_folder_is_searched_in_a_stable_order_and_each_file_loads_once(tmp_path):
    for name in ("b.yml", "a.yaml", "sub/C.YAML", "_draft.yaml", ".hidden/d.yaml", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(HANDLER)
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    (tmp_path / "z.yaml").symlink_to("a.yaml")

    tools = load_tools([str(tmp_path), str(tmp_path / "sub/../a.yaml"), str(tmp_path / "sub")])

    assert [tool.name for tool in tools] == ["a", "b", "C"]


def test_what_cannot_be_read_is_never_skipped(tmp_path):
    (tmp_path / "gone.yaml").symlink_to("nowhere.yaml")
    (tmp_path / "shared").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe.yaml")

    found = faults(load_tools, [str(tmp_path)])

    assert [os.path.basename(each.path) for each in found] == ["gone.yaml", "pipe.yaml", "shared"]
    with pytest.raises(UsageError, match="No such file"):
        load_tools([str(tmp_path / "absent")])


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads everything")
def test_a_file_or_folder_without_permission_is_a_fault(tmp_path):
    (tmp_path / "a.yaml").touch(mode=0)
    (tmp_path / "b").mkdir(mode=0)

    found = faults(load_tools, [str(tmp_path)])
    (tmp_path / "b").chmod(0o700)

    assert [each.rule for each in found] == ["unreadable", "unreadable"]


def test_loading_imports_nothing_heavy(tmp_path):
    (tmp_path / "a.yaml").write_text(f"{HANDLER}parameters: {SCHEMA}")
    code = "import sys, toolrun.toolfile.load as m; m.load_tools(sys.argv[1:]); print(*sys.modules)"

    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()

    assert {"jsonschema", "rich", "difflib", "toolrun.lint"}.isdisjoint(modules)
