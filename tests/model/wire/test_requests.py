"""toolrun sends the plainest request that does the job, and one that the vendors' own types allow."""

import base64
import collections.abc
import types
import typing

import pytest
import typing_extensions
from anthropic.types import MessageCreateParams
from openai.types.chat import CompletionCreateParams
from openai.types.responses import ResponseCreateParams
from support.server import Call, Reply, call

REQUEST_TYPES = {
    "chat": CompletionCreateParams,
    "responses": ResponseCreateParams,
    "messages": MessageCreateParams,
}
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def misfits(value, kind, where="request"):
    """Where a JSON value breaks an SDK's type. pydantic will not do: it checks an Iterable only lazily."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(kind, typing_extensions.TypeAliasType):
        return misfits(value, kind.__value__, where)
    if origin in (typing.Union, types.UnionType):
        attempts = [misfits(value, part, where) for part in parts]
        return (
            []
            if [] in attempts
            else max(attempts, key=lambda found: (found[0].split()[0].count("["), -len(found)))
        )
    if typing_extensions.is_typeddict(kind) and isinstance(value, dict):
        fields = typing_extensions.get_type_hints(kind)
        marked = typing_extensions.get_type_hints(kind, include_extras=True)
        required = {name for name, each in marked.items() if typing.get_origin(each) is typing.Required}
        found = [f"{where}.{name} is unknown" for name in value.keys() - fields.keys()]
        found += [f"{where}.{name} is missing" for name in required - value.keys()]
        return found + [
            each
            for name in value.keys() & fields.keys()
            for each in misfits(value[name], fields[name], f"{where}.{name}")
        ]
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence) and isinstance(value, list):
        return [each for at, inner in enumerate(value) for each in misfits(inner, parts[0], f"{where}[{at}]")]
    fits = value in parts if origin is typing.Literal else (origin or kind) in (object, type(value))
    return [] if fits else [f"{where} cannot be {value!r:.60}"]


def test_the_type_check_finds_misfits():
    request = {"model": "m", "messages": [{"role": "tool", "content": 1, "novelty": ""}]}

    assert misfits(request, CompletionCreateParams)
    assert misfits({"messages": []}, CompletionCreateParams) == ["request.model is missing"]


@pytest.mark.parametrize(
    "native", [[], ["strict", "namespaces", "tool_search", "custom_tools", "allowed_tools"]]
)
def test_requests_fit_the_vendors_types(toolrun, server, api, notes, native):
    # Anthropic's types describe a newer version of its API, which has no temperature.
    temperature = None if api == "messages" else 0.5
    toolrun.config(
        native=native, max_tokens=100, temperature=temperature, reasoning_effort="low", system="Be brief."
    )
    toolrun.write("pixel.png", PIXEL)
    toolrun.write("paper.pdf", b"%PDF-1.4\n")
    toolrun.write("answer.json", '{"type": "object", "properties": {"ok": {"type": "boolean"}}}')
    toolrun.tool("files", "echo pixel.png; echo paper.pdf", returns="files")
    toolrun.tool("rare", "true", defer_loading=True)
    toolrun.tool(
        "digits", "true", type="custom", format={"type": "grammar", "syntax": "regex", "definition": r"\d+"}
    )
    member = {"name": "find", "description": "Find.", "handler": {"shell": "true"}}
    toolrun.write(
        "tools.d/crm.yaml", {"type": "namespace", "name": "crm", "description": "CRM.", "tools": [member]}
    )
    calls = [call("ping"), call("files"), Call("digits", "42", custom=True), Call("find", namespace="crm")]
    # Reasoning on Chat is the gateways' own addition.
    server.script(
        Reply("Hm.", [*calls, Call("note", "{")], "" if api == "chat" else "hm"), then='{"ok": true}'
    )

    toolrun(
        "once",
        "go",
        "-a",
        "pixel.png",
        "-a",
        "paper.pdf",
        "--tool-choice",
        "required",
        "--no-parallel",
        code=0,
    )
    toolrun("once", "-c", "more", "--only", "note", "--output-schema", "answer.json", "--no-stream", code=0)

    assert len(server.last.media) == 4
    for request in server.requests:
        assert misfits(request.json, REQUEST_TYPES[api]) == []


def test_nothing_is_sent_that_the_user_did_not_ask_for(toolrun, server, api):
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    server.script(then="Done")
    toolrun("once", "go", code=0)
    toolrun.tool("note", "true", {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema})
    toolrun("once", "go", code=0)

    needed = {
        "chat": {"messages", "stream_options"},
        "responses": {"input", "store", "include"},
        "messages": {"messages", "max_tokens", "cache_control"},
    }[api] | {"model", "stream"}
    assert [set(request.json) for request in server.requests] == [needed, needed | {"tools"}]
    assert server.last.parameters("note") == schema
    assert server.last.tools["note"].get("strict") is (False if api == "responses" else None)
    assert b"null" not in server.last.body


def test_an_empty_result_is_sent_as_a_word(toolrun, server, api):
    toolrun.tool("change", "true")
    toolrun.tool("look", "true", read_only=True)
    server.script([call("change"), call("look")], "Done")

    toolrun("once", "go", code=0)

    assert server.last.results == ["success", "(no output)"]


def test_a_prompt_never_follows_a_result_directly(toolrun, server, notes):
    server.script(call("ping"), "Done")
    toolrun("once", "--max-turns", 1, "go", code=4)

    toolrun("once", "-c", "again", code=0)

    assert [each["role"] for each in server.last.json["messages"]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]
