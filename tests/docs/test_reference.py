"""The manual's tables list what the program has: no more and no less."""

import re
from typing import get_args

import typer
import yaml
from support.manual import ROOT, blocks, code_in, keys_of, read, section, tables
from support.server import APIS, Reply, call, error

from toolrun import __version__
from toolrun.cli.app import app
from toolrun.core.errors import ExitCode
from toolrun.core.features import NATIVE
from toolrun.core.messages import Status
from toolrun.model.wire import load_wire

COMMANDS, SCRIPTING = "docs/commands.md", "docs/scripting.md"


def help_options(group, prefix=""):
    """For each command, the spellings of each option that its --help shows."""
    context, found = group.context_class(group), {}
    for name in list(group.commands):
        command = group.resolve_command(context, [name])[1]
        if hasattr(command, "commands"):
            found |= help_options(command, f"{name} ")
        else:
            options = [each for each in command.params if each.param_type_name == "option"]
            found[prefix + name] = [option.opts for option in options if not option.hidden]
    return found


def flags_in(text):
    return re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text)


def test_each_command_is_listed_with_the_options_of_its_help():
    def shared(group):
        return [flags_in(row[0]) for row in tables(section(COMMANDS, group))[0]]

    documented, every_option = {}, help_options(typer.main.get_command(app))
    for usage, _, options in tables(section(COMMANDS, "Commands"))[0]:
        name = re.match(r"`([a-z ]+)", usage)[1].strip()
        groups = [row for group in re.findall(r"[A-Z]\w+", options) for row in shared(group)]
        assert [row for row in groups if sorted(row) not in map(sorted, every_option[name])] == []
        documented[name] = {max(row, key=len) for row in groups} | set(flags_in(options))

    assert documented == {name: {max(o, key=len) for o in options} for name, options in every_option.items()}


def test_every_exit_code_is_listed():
    listed = {row[0] for row in tables(section(COMMANDS, "Exit codes"))[0]}

    assert listed >= {str(code.value) for code in ExitCode}


def test_the_configuration_keys_are_those_of_the_commented_example():
    example = re.sub(r"(?m)^    # (?=[a-z_]+:)", "    ", read("config.example.yaml"))
    keys = {*yaml.safe_load(example)["profiles"]["gateway"], "max_turns"}

    assert keys_of(tables(section("docs/configuration.md", "The file"))[0]) == keys


def test_the_feature_table_is_what_each_api_can_express():
    rows = tables(section("docs/protocol.md", "Native or local"))[0]

    assert {code_in(row[0])[0]: row[1:4] for row in rows} == {
        feature: ["native or local" if feature in load_wire(api).native else "local" for api in APIS]
        for feature in NATIVE
    }


def test_every_event_and_field_is_listed(toolrun, server):
    toolrun.tool("greet", "seq 5000")
    busy = error(503, "busy", {"Retry-After": "0"})
    server.script(busy, Reply(reasoning="Hm.", calls=[call("greet")]), "Done")
    call_fields, statuses = map(keys_of, tables(section(SCRIPTING, "A call")))
    whole = {
        "call_result": call_fields,
        "finished": keys_of(tables(section(SCRIPTING, "One JSON document"))[0]),
    }

    events = toolrun("once", "--events", "--context-window", 2000, "go", code=0).events

    rows = {code_in(row[0])[0]: set(code_in(row[1])) for row in tables(section(SCRIPTING, "Events"))[0]}
    listed = {kind: fields | {"type", "turn"} for kind, fields in (rows | whole).items()}
    assert listed == {event["type"]: set(event) for event in events}
    assert keys_of(tables(section(SCRIPTING, "Usage"))[0]) == set(events[-1]["usage"])
    assert statuses == set(get_args(Status))


def test_the_examples_of_stored_files_can_be_read(toolrun, server):
    session, recording, results = (block.text for block in blocks(read("docs/formats.md")))
    toolrun.write(toolrun.data / "toolrun/sessions/abc.jsonl", session)
    toolrun.write("recording.jsonl", recording)
    toolrun.write("results.jsonl", results)
    toolrun.write("prompts.jsonl", '{"id": "tokyo", "prompt": "What time is it?"}')

    assert "23 degrees in Oslo" in toolrun("sessions", "show", "abc", code=0).stdout
    assert toolrun("once", "-q", "--replay", "recording.jsonl", "Hello") == (0, "Hi.\n", "")
    assert (
        toolrun("batch", "prompts.jsonl", "-o", "results.jsonl", "-m", "local", "--json").json["skipped"] == 1
    )


def test_every_variable_that_switches_on_tests_is_listed():
    sources = [file for file in (ROOT / "tests").rglob("*.py") if file.parent.name != "support"]
    used = {name for file in sources for name in re.findall(r"TOOLRUN_TEST_[A-Z_]+", read(file))}

    assert keys_of(tables(section("docs/architecture.md", "Tests"))[0]) == used


def test_the_changelog_starts_with_this_version():
    assert re.search(r"(?m)^## (.*)", read("CHANGELOG.md"))[1] == __version__
