"""Images and files, a provider's own tools, and prompt caching."""

import base64
import json
import os

import pytest
from support.server import Cut, Reply, call, error

from toolrun.agent.history import History
from toolrun.config.layers import Layers
from toolrun.config.settings import resolve
from toolrun.core.messages import Message
from toolrun.core.secrets import Secrets
from toolrun.handlers.dispatch import Handlers
from toolrun.model.model import Model
from toolrun.model.request import RequestBody
from toolrun.tools.toolbox import Toolbox

PNG, PDF = b"\x89PNG\r\n\x1a\n pixels", b"%PDF-1.7 pages"
PART_TYPES = {
    "chat": ["image_url", "file"],
    "responses": ["input_image", "input_file"],
    "messages": ["image", "document"],
}


def assert_both_files(request):
    assert [part["type"] for part in request.media] == PART_TYPES[request.api]
    for part, data in zip(request.media, (PNG, PDF), strict=True):
        assert base64.b64encode(data).decode() in json.dumps(part)


@pytest.fixture
def files(toolrun):
    toolrun.write("picture.dat", PNG)
    toolrun.write("report.pdf", PDF)


def test_attachments_go_by_their_content(toolrun, server, api, files):
    toolrun.write("notes.txt", "café")
    toolrun.write("archive.zip", b"PK\x03\x04\0")
    server.script("Done")

    toolrun("once", "go", "-a", "picture.dat", "-a", "report.pdf", "-a", "notes.txt", code=0)

    assert_both_files(server.last)
    assert '<file name="notes.txt">\ncafé\n</file>' in server.last.user_texts[0]
    assert "archive.zip is not" in toolrun("once", "go", "-a", "archive.zip", code=2).stderr


def test_a_tool_returns_files(toolrun, server, api, files, notes):
    toolrun.tool("look", "echo picture.dat; echo report.pdf", returns="files")
    server.script([call("look"), call("ping")], "Done", "Again")

    toolrun("once", "go", code=0)
    toolrun("once", "-c", "on", code=0)

    assert_both_files(server.requests[1])
    assert_both_files(server.last)


def test_a_web_search_on_responses_is_shown_cited_and_replayed(toolrun, server, notes):
    definition = {"type": "web_search", "filters": {"allowed_domains": ["example.com"]}}
    toolrun.write("tools.d/web.yaml", definition)
    search = {
        "type": "web_search_call",
        "id": "ws_1",
        "status": "completed",
        "action": {"type": "search", "query": "tides"},
    }
    citation = {
        "type": "url_citation",
        "url": "https://example.com/t",
        "title": "Tides",
        "start_index": 0,
        "end_index": 1,
    }
    content = [{"type": "output_text", "text": "High at noon.", "annotations": [citation]}]
    message = {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "content": content,
    }
    server.script(Reply(items=[search, message]), "Again")

    run = toolrun("once", "go", "--api", "responses", code=0)
    toolrun("once", "-c", "on", code=0)

    assert run.stdout == "High at noon.\n"
    assert all(word in run.stderr for word in ("web_search", "tides", "https://example.com/t"))
    assert definition in server.last.json["tools"]
    assert server.last.json["input"][1:3] == [search, message]


def test_a_paused_server_tool_on_messages_is_resent_as_it_is(toolrun, server):
    definition = {"type": "web_search_20250305", "name": "web_search"}
    toolrun.write("tools.d/web.yaml", definition)
    search = {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {"query": "tides"}}
    found = [
        {
            "type": "web_search_result",
            "url": "https://example.com/t",
            "title": "Tides",
            "encrypted_content": "x",
        }
    ]
    result = {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": found}
    server.script(Reply(items=[search, result], ending="pause_turn"), "High at noon.")

    document = toolrun("once", "--json", "go", "--api", "messages", code=0).json

    assert document["answer"] == "High at noon."
    assert [(each["name"], each["arguments"], each["result"]) for each in document["calls"]] == [
        ("web_search", {"query": "tides"}, "https://example.com/t")
    ]
    assert server.last.json["tools"] == [definition]
    assert server.last.json["messages"][1:] == [{"role": "assistant", "content": [search, result]}]


def test_a_remote_mcp_call_needs_approval_like_any_other(toolrun, server):
    token = "remote-token-0123456789"
    remote = {
        "type": "mcp",
        "server_label": "wiki",
        "server_url": "https://example.com/mcp",
        "authorization": "${WIKI}",
    }
    toolrun.write("tools.d/wiki.yaml", remote)
    asking = {
        "type": "mcp_approval_request",
        "id": "apr_1",
        "server_label": "wiki",
        "name": "edit",
        "arguments": '{"page": 1}',
    }
    server.script(Reply(items=[asking]), "Edited")
    toolrun.env |= {"TOOLRUN_API": "responses", "WIKI": token}

    stopped = toolrun("once", "go", "-v", "--record", "run.jsonl", code=5)
    assert toolrun("once", "-c", "--approve", "wiki.edit", code=0).stdout == "Edited\n"

    assert server.last.json["tools"][0]["authorization"] == token
    assert server.last.json["input"][1:] == [
        asking,
        {"type": "mcp_approval_response", "approval_request_id": "apr_1", "approve": True},
    ]
    assert token not in stopped.stderr + toolrun.read("run.jsonl")


@pytest.mark.parametrize(
    ("definition", "api", "cause"),
    [
        ({"type": "web_search"}, "chat", "cannot carry"),
        ({"type": "web_search"}, "messages", "cannot carry"),
        ({"type": "web_search_20250305", "name": "web_search"}, "responses", "cannot carry"),
        ({"type": "apply_patch"}, "responses", "client"),
        ({"type": "bash_20250124", "name": "bash"}, "messages", "client"),
    ],
)
def test_a_built_in_tool_that_cannot_work_is_wrong_usage(toolrun, server, definition, api, cause):
    toolrun.write("tools.d/builtin.yaml", definition)

    run = toolrun("once", "go", "--api", api, code=2)

    assert cause in run.stderr
    assert "tools.d/builtin.yaml" in run.stderr
    assert server.requests == []


def test_each_request_starts_with_the_bytes_of_the_one_before(toolrun, server, api, notes):
    thinking = Reply("Hm.", [call("note", text="é")], reasoning="Thoughts.")
    server.script(thinking, call("ping"), "Done", "Again")

    toolrun("once", "go", "-s", "Be brief.", code=0)
    toolrun("once", "-c", "on", code=0)

    for earlier, later in zip(server.requests, server.requests[1:], strict=False):
        assert later.body.startswith(earlier.body.removesuffix(b"]}"))


@pytest.mark.parametrize(
    ("base_url", "field"),
    [
        ("https://api.openai.com/v1", "prompt_cache_key"),
        ("https://api.openai.com/v1/chat/completions", "prompt_cache_key"),
        ("https://api.anthropic.com", "cache_control"),
        ("http://127.0.0.1/v1/messages", "cache_control"),
        ("http://127.0.0.1/v1/responses", None),
    ],
)
def test_a_vendors_host_and_any_messages_endpoint_are_asked_to_cache(base_url, field):
    """The request is built and not sent."""
    settings = resolve(Layers({"config": os.devnull, "base_url": base_url}, environ={}))
    history, secrets = History(), Secrets({})
    history.add(Message("user", "go"))
    adapter = Model(settings, transport=None).adapter(Toolbox([], Handlers(secrets), secrets), "auto")

    body = json.loads(RequestBody(settings, adapter, history, None).build("auto", True))

    assert body.keys() & {"prompt_cache_key", "cache_control"} == ({field} if field else set())


ASKING = {
    "type": "mcp_approval_request",
    "id": "apr_1",
    "server_label": "shop",
    "name": "refund",
    "arguments": "{}",
}


@pytest.fixture
def shop(toolrun):
    toolrun.write(
        "tools.d/shop.yaml", {"type": "mcp", "server_label": "shop", "server_url": "https://example.com/mcp"}
    )
    toolrun.env["TOOLRUN_API"] = "responses"


def approvals(request):
    return [item["approve"] for item in request.json["input"] if item.get("type") == "mcp_approval_response"]


@pytest.mark.parametrize("prompt", [[], ["And now?"]])
def test_an_approval_that_may_have_been_used_is_never_sent_again(toolrun, server, shop, prompt):
    server.script(Reply(items=[ASKING]), Cut(Reply(["Lost"]), "Lost"), "Done")

    toolrun("once", "go", "-y", code=3)
    toolrun("once", "-c", "-y", *prompt, code=0)

    assert [approvals(request) for request in server.requests] == [[], [True], []]


@pytest.mark.parametrize("flags", [["--tool-choice", "none"], ["--only", "ping"]])
def test_a_remote_call_outside_what_is_allowed_is_not_approved(toolrun, server, shop, notes, flags):
    server.script(Reply(items=[ASKING]), "Done")

    toolrun("once", "go", "-y", *flags, code=0)

    assert approvals(server.last) == [False]


def test_a_paused_turn_can_be_resumed_or_given_up(toolrun, server):
    toolrun.write("tools.d/web.yaml", {"type": "web_search_20250305", "name": "web_search"})
    search = {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {}}
    server.script(Reply(items=[search], ending="pause_turn"), error(401, "No."), error(401, "No."), "Done")

    toolrun("once", "go", "--api", "messages", code=3)
    toolrun("once", "-c", code=3)
    toolrun("once", "-c", "Never mind.", code=0)

    assert [b"srv_1" in request.body for request in server.requests] == [False, True, True, False]


@pytest.mark.parametrize("status", [400, 404, 500])
def test_the_model_learns_of_files_that_it_cannot_see(toolrun, server, api, files, status):
    toolrun.tool("look", "echo picture.dat", returns="files")
    server.script(call("look"), error(status, "image input is not supported"), "Done")

    assert "image input" in toolrun("once", "go", code=0).stderr
    assert server.last.media == []
    assert "cannot be shown" in server.last.results[0]
