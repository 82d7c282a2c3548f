"""Which module may import which, and what each command imports."""

import ast
import re
import sys
from pathlib import Path

import pytest
from support.server import call

import toolrun as package
from toolrun.cli.app import COMMANDS

SOURCE = Path(package.__file__).parent
# Each of these may be imported only by the parts of toolrun beside it.
IMPORTERS = {
    "toolrun.cli": {"cli", "__main__"},
    "toolrun.ui": {"cli", "ui"},
    "toolrun.workflows": {"cli", "ui", "workflows"},
    "toolrun.lint": {"cli", "lint"},
    "toolrun.importer": {"cli", "importer"},
    "toolrun.agent.agent": {"cli", "workflows"},
    "typer": {"cli"},
    "rich": {"ui"},
    "prompt_toolkit": {"ui"},
    "httpx": {"endpoint"},
    "openai": set(),
    "anthropic": set(),
}
HEAVY = {
    "asyncio",
    "httpx",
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


def imports():
    for file in SOURCE.rglob("*.py"):
        part = file.relative_to(SOURCE).with_suffix("").parts[0]
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((part, f"{node.module}.{alias.name}") for alias in node.names)


def test_imports_point_inwards():
    wrong = [
        (part, name)
        for part, name in imports()
        for guarded, allowed in IMPORTERS.items()
        if f"{name}.".startswith(f"{guarded}.") and part not in allowed
    ]

    assert wrong == []


def test_the_wire_formats_do_no_io():
    used = {name.split(".")[name.startswith("toolrun.")] for part, name in imports() if part == "wire"}

    assert used
    assert not used & {"endpoint", "handlers", "config", "os", "socket", "subprocess", "sys", "threading"}


@pytest.mark.parametrize(
    ("arguments", "replies", "needed"),
    [
        (["--help"], [], set()),
        (["sessions", "list"], [], set()),
        (["list"], [], {"yaml"}),
        (["validate"], [], {"yaml"}),
        (["call", "greet", "name=Ada"], [], {"yaml", "jsonschema"}),
        (["once", "go"], ["Done"], {"yaml", "httpx"}),
        (["once", "go"], [call("greet", name="Ada"), "Done"], {"yaml", "httpx", "jsonschema"}),
    ],
)
def test_a_command_imports_only_the_heavy_modules_that_it_needs(toolrun, server, arguments, replies, needed):
    toolrun.tool("greet", 'echo "$ARG_NAME"', {"name": {"type": "string", "description": "Who."}})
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
        ("toolrun once --max", ["--max-turns"]),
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
