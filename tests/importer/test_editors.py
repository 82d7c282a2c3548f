"""JSON as editors and Bedrock write it."""

import json
import sys
from pathlib import Path

import pytest
import support
import yaml

VS_CODE = r"""// For the whole team.
{
  "inputs": [{"id": "team-name", "type": "promptString"},],
  "servers": {
    /* "old": {"command": "old"}, */
    "web": {
      "type": "sse",  // the older transport
      "description": "Has // and ,} and \ud83d\ude00 inside.",
      "url": "http://127.0.0.1:1/${input:team-name}/sse?api_key=${env:WEB_KEY}",
    },
    "whole": {"url": "${input:address}"},
    "leaky": {"url": "http://127.0.0.1:1/${input:team-name}?token=hunter2"},
  },
} // The end.
"""


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_an_editors_file_is_imported_with_variables_for_what_it_asks(toolrun, encoding, line_end):
    toolrun.write("mcp.json", VS_CODE.replace("\n", line_end).encode(encoding))

    run = toolrun("import", "mcp.json", code=1)

    web, whole = (yaml.safe_load(toolrun.read(f"tools.d/{name}.yaml")) for name in ("web", "whole"))
    assert web["description"] == "Has // and ,} and 😀 inside."
    assert web["handler"] == {"mcp": "http://127.0.0.1:1/${TEAM_NAME}/sse?api_key=${WEB_KEY}"}
    assert whole["handler"] == {"mcp": "${ADDRESS}"}
    assert "set TEAM_NAME" in run.stderr
    assert "WEB_KEY" in run.stderr
    assert "leaky was not imported" in run.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('// note\n{"name": "a"\n "b": 1}', "f.json:3:2: this is not JSON"),
        ('{"name": "a"}\n{"name": "b"}\n{"name" "c"}', "f.json:3:9: this is not JSON"),
        ('// note\n{"name": "a", "name": "b"}', '"name" stands twice'),
        pytest.param("// note\n" + "[" * 5000, "nested past", id="deep"),
    ],
)
def test_a_fault_is_found_past_the_comments(toolrun, content, cause):
    assert cause in toolrun("import", toolrun.write("f.json", content), code=2).stderr


def test_a_server_starts_in_the_folder_that_the_editor_meant(toolrun):
    toolrun.write("sub dir/listing.json", json.dumps([{"name": "do"}]))
    arguments = [str(Path(support.__file__).with_name("mcp_server.py")), "listing.json"]
    entry = {"command": sys.executable, "args": arguments, "cwd": "${workspaceFolder}${/}sub dir"}

    toolrun("import", "-", stdin=json.dumps({"servers": {"s": entry}}), code=0)

    assert "s.do" in toolrun("list", code=0).stdout


def test_a_bedrock_request_is_imported(toolrun):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    tools = [
        {"toolSpec": {"name": "a", "description": "A.", "inputSchema": {"json": schema}}},
        {"cachePoint": {"type": "default"}},
        {"toolSpec": {"name": "b", "inputSchema": {"json": json.dumps(schema)}}},
    ]

    toolrun("import", "-", stdin=json.dumps({"modelId": "m", "toolConfig": {"tools": tools}}), code=0)

    assert [yaml.safe_load(toolrun.read(f"tools.d/{name}.yaml"))["parameters"] for name in "ab"] == [
        schema
    ] * 2


def test_a_command_with_an_open_quote_costs_only_its_own_server(toolrun):
    servers = {"broken": {"command": "serve 'my folder"}, "sound": {"command": "serve"}}

    run = toolrun("import", "-", stdin=json.dumps({"mcpServers": servers}), code=1)

    assert 'broken was not imported: its "command" cannot be split' in run.stderr
    assert run.stdout == "wrote tools.d/sound.yaml\n"
