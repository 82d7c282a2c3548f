"""Which module may import which, and what each command imports."""

import ast
import re
import sys
from collections import Counter, defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from support.server import call

import toolrun as package
from toolrun.cli.app import COMMANDS

SOURCE = Path(package.__file__).parent
# From the inside out. A package may import only those on the lines above its own.
LAYERS = [
    {"core"},
    {"yamlfile", "process", "net"},
    {"schema", "config"},
    {"handlers"},
    {"toolfile"},
    {"tools"},
    {"model"},
    {"agent"},
    {"runtime"},
    {"workflows", "serve", "lint", "api"},
    {"importer", "ui"},
    {"cli"},
    {"__init__", "__main__"},
]
# Each of these libraries may be imported only by the packages beside it.
IMPORTERS = {
    "typer": {"cli"},
    "rich": {"ui"},
    "prompt_toolkit": {"ui"},
    "httpx": {"net", "model", "handlers"},
    "openai": set(),
    "anthropic": set(),
}
HEAVY = {
    "asyncio",
    "httpx",
    "jmespath",
    "jsonschema",
    "llguidance",
    "markdown_it",
    "mcp",
    "prompt_toolkit",
    "pydantic",
    "pygments",
    "rich",
    "yaml",
}


@cache
def trees():
    """Each module's syntax, by its dotted name without `toolrun`."""
    files = {".".join(file.relative_to(SOURCE).with_suffix("").parts): file for file in SOURCE.rglob("*.py")}
    return {name.removesuffix(".__init__"): ast.parse(file.read_text()) for name, file in files.items()}


@cache
def imports():
    """What each module imports, be it inside a function or only for types."""
    found = {module: set() for module in trees()}
    for module, tree in trees().items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                found[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                found[module] |= {f"{node.module}.{alias.name}" for alias in node.names}
    return found


def own_imports():
    def module_of(name):
        return next((each for each in (name, name.rpartition(".")[0]) if each in trees()), "__init__")

    return {
        module: {module_of(name.removeprefix("toolrun.")) for name in names if name.startswith("toolrun.")}
        for module, names in imports().items()
    }


def top(module):
    return module.partition(".")[0]


def test_imports_point_inwards():
    depth = {name: number for number, layer in enumerate(LAYERS) for name in layer}

    outwards = [
        (module, other)
        for module, others in own_imports().items()
        for other in others
        if top(other) != top(module) and depth[top(other)] >= depth[top(module)]
    ]

    assert outwards == []


def test_no_files_import_each_other_in_a_circle():
    order = TopologicalSorter(own_imports()).static_order()  # raises CycleError

    assert set(order) == set(trees())


def test_no_folders_import_each_other_in_a_circle():
    def folder(module):
        return module if (SOURCE / module.replace(".", "/")).is_dir() else module.rpartition(".")[0]

    graph = defaultdict(set)
    for module, others in own_imports().items():
        here = folder(module)
        # A package and its own parts are one thing.
        graph[here] |= {
            there
            for there in map(folder, others)
            if here and not (f"{there}.".startswith(f"{here}.") or here.startswith(f"{there}."))
        }

    assert "agent" in list(TopologicalSorter(graph).static_order())


def test_the_libraries_of_the_edge_stay_there():
    wrong = [
        (module, name)
        for module, names in imports().items()
        for name in names
        if top(module) not in IMPORTERS.get(top(name), {top(module)})
    ]

    assert wrong == []


def test_the_wire_formats_do_no_io():
    wires = [module for module in trees() if module.startswith("model.wire")]
    own = {other for module in wires for other in own_imports()[module]} - set(wires)

    assert {top(other) for other in own} == {"core"}
    used = {top(name) for module in wires for name in imports()[module]}
    assert not used & {"os", "socket", "subprocess", "sys", "threading"}


def test_no_two_public_classes_share_a_name():
    names = Counter(
        node.name
        for tree in trees().values()
        for node in tree.body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )

    assert [name for name, uses in names.items() if uses > 1] == []


@pytest.mark.parametrize(
    ("arguments", "replies", "needed"),
    [
        (["--help"], [], set()),
        (["sessions", "list"], [], set()),
        (["list"], [], {"yaml"}),
        (["validate"], [], {"yaml"}),
        (["call", "greet", "name=Ada"], [], {"yaml"}),
        (["call", "sign", "name=Ada"], [], {"yaml", "jsonschema"}),
        (["once", "go"], ["Done"], {"yaml", "httpx"}),
        (["once", "go"], [call("greet", name="Ada"), "Done"], {"yaml", "httpx"}),
        (["once", "go"], [call("sign", name="Ada"), "Done"], {"yaml", "httpx", "jsonschema"}),
    ],
)
def test_a_command_imports_only_the_heavy_modules_that_it_needs(toolrun, server, arguments, replies, needed):
    toolrun.tool("greet", 'echo "$ARG_NAME"', {"name": {"type": "string", "description": "Who."}})
    toolrun.tool("sign", 'echo "$ARG_NAME"', {"name": {"type": "string", "maxLength": 9}})
    server.script(*replies)

    run = toolrun(*arguments, command=[sys.executable, "-X", "importtime", "-m", "toolrun"], code=0)

    assert set(re.findall(r"^import time:.*\| +(\w+)$", run.stderr, re.MULTILINE)) & HEAVY == needed


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(toolrun, command):
    assert toolrun(command, "--help", code=0).stdout.startswith(f"Usage: toolrun {command} ")


def test_the_version_is_printed(toolrun):
    assert toolrun("--version", code=0).stdout == f"toolrun {package.__version__}\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("toolrun va", ["validate"]),
        ("toolrun once --max-tu", ["--max-turns"]),
        ("toolrun call gr", ["greet"]),
        ("toolrun once --only gr", ["greet"]),
        ("toolrun chat -p w", ["work"]),
    ],
)
def test_the_shell_completes(toolrun, typed, offered):
    toolrun.tool("greet", "true")
    toolrun.config(profiles={"work": {}, "home": {}})
    asking = {"_TOOLRUN_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": typed.count(" ")}

    assert toolrun(env=asking, code=0).stdout.split() == offered
