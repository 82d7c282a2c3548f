"""The scripted server is only worth testing against if the vendors' own clients accept what it sends."""

import anthropic
import httpx
import openai
import pytest
from anthropic.types import Message, RawMessageStreamEvent
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from support.server import APIS, Cut, Hangup, Reply, Tokens, call

REPLY = Reply("Let me see.", [call("note", text="Zürich"), call("ping")], "hm", Tokens(100, 20, 60, 7))
CALLS = [("note", '{"text": "Zürich"}'), ("ping", "{}")]
PROMPT = [{"role": "user", "content": "go"}]


def test_openai_reads_the_chat_stream(server):
    server.script(REPLY)
    with (
        openai.OpenAI(base_url=server.url, api_key="none") as client,
        client.chat.completions.stream(
            model="mock", messages=PROMPT, stream_options={"include_usage": True}
        ) as stream,
    ):
        reply = stream.get_final_completion()

    message = reply.choices[0].message
    assert message.content == "Let me see."
    assert [(each.function.name, each.function.arguments) for each in message.tool_calls] == CALLS
    assert reply.usage.prompt_tokens_details.cached_tokens == 60


def test_openai_reads_the_responses_stream(server):
    server.script(REPLY)
    with (
        openai.OpenAI(base_url=server.url, api_key="none") as client,
        client.responses.stream(model="mock", input=PROMPT) as stream,
    ):
        reply = stream.get_final_response()

    assert reply.output_text == "Let me see."
    assert reply.output[0].summary[0].text == "hm"
    assert [(each.name, each.arguments) for each in reply.output[2:]] == CALLS
    assert reply.usage.input_tokens_details.cached_tokens == 60


def test_anthropic_reads_the_messages_stream(server):
    server.script(REPLY)
    with (
        anthropic.Anthropic(base_url=server.url.removesuffix("/v1"), api_key="none") as client,
        client.messages.stream(model="mock", max_tokens=100, messages=PROMPT) as stream,
    ):
        reply = stream.get_final_message()

    thinking, text, *calls = reply.content
    assert (thinking.thinking, text.text, reply.stop_reason) == ("hm", "Let me see.", "tool_use")
    assert [(each.name, each.input) for each in calls] == [("note", {"text": "Zürich"}), ("ping", {})]
    assert (reply.usage.input_tokens, reply.usage.cache_read_input_tokens) == (40, 60)


def post(server, api, history=PROMPT, **fields):
    body = {"model": "mock", "input" if api == "responses" else "messages": history, **fields}
    return httpx.post(server.url + APIS[api], json=body, trust_env=False)


@pytest.mark.parametrize(
    ("api_name", "event_type", "body_type"),
    [
        ("chat", ChatCompletionChunk, ChatCompletion),
        ("responses", ResponseStreamEvent, Response),
        ("messages", RawMessageStreamEvent, Message),
    ],
)
def test_every_event_and_body_fits_the_vendors_types(server, api_name, event_type, body_type):
    events = TypeAdapter(event_type)
    for ending in (None, "length", "filter", "refusal"):
        server.script(then=REPLY._replace(ending=ending))

        body_type.model_validate_json(post(server, api_name).content)
        lines = post(server, api_name, stream=True).text.split("\n")
        assert len([events.validate_json(line[6:]) for line in lines if line.startswith("data: {")]) > 8


CALL = {"type": "function_call", "call_id": "a", "name": "ping", "arguments": "{}"}
RESULT = {"type": "function_call_output", "call_id": "a", "output": "pong"}


@pytest.mark.parametrize(
    ("history", "fault"),
    [
        ([CALL], "has no result"),
        ([CALL, *PROMPT, RESULT], "has no result"),
        ([RESULT], "answers no open call"),
        ([CALL, RESULT, RESULT], "answers no open call"),
        ([CALL, RESULT, CALL, RESULT], "used twice"),
        ([CALL, {**RESULT, "output": ""}], "is empty"),
    ],
)
def test_an_ill_formed_history_is_refused(server, history, fault):
    assert post(server, "responses", PROMPT + history).status_code == 400
    assert fault in server.faults.pop()


@pytest.mark.parametrize("fault", [Cut("text", 50), Cut("text", -1, "reset"), Hangup(), Hangup(reset=True)])
def test_a_scripted_fault_breaks_the_connection(server, fault):
    server.script(fault)

    with pytest.raises(httpx.TransportError):
        post(server, "chat", stream=True)
