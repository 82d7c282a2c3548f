"""Replies event by event, for tests of servers that bend a format.

    server.script(chat(fragment(0, "a", "note", '{"text"'), fragment(0, arguments=': "a"}')), "Done")

A field that is not given is absent; None is null.
"""

from support.replies import Sse

ABSENT = object()


def present(**fields):
    return {name: value for name, value in fields.items() if value is not ABSENT}


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def tool_call(index=ABSENT, id=ABSENT, name=ABSENT, arguments=ABSENT, **others):
    return present(index=index, id=id, function=present(name=name, arguments=arguments)) | others


def fragment(*fields, **others):
    return chunk(tool_calls=[tool_call(*fields, **others)])


def chat(*events, reason="tool_calls"):
    return Sse(*events, chunk(reason), "[DONE]")


def item(call_id=ABSENT, name=ABSENT, arguments=ABSENT, **others):
    return present(type="function_call", call_id=call_id, name=name, arguments=arguments, **others)


def message(text, **others):
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
        **others,
    }


def added(index, item):
    return present(type="response.output_item.added", output_index=index, item=item)


def done(index, item):
    return present(type="response.output_item.done", output_index=index, item=item)


def more(index, delta, item_id=ABSENT, kind="function_call_arguments"):
    return present(type=f"response.{kind}.delta", output_index=index, item_id=item_id, delta=delta)


def responses(*events, output=(), **others):
    final = present(status="completed", output=list(output) if isinstance(output, tuple) else output)
    return Sse(*events, {"type": "response.completed", "response": final | others})


def tool_use(index=ABSENT, id=ABSENT, name=ABSENT, input=ABSENT):
    return block(index, present(type="tool_use", id=id, name=name, input=input))


def block(index, content):
    return present(type="content_block_start", index=index, content_block=content)


def block_delta(index, kind, **fields):
    return present(type="content_block_delta", index=index, delta={"type": f"{kind}_delta", **fields})


def partial(index, text):
    return block_delta(index, "input_json", partial_json=text)


def stop(index):
    return present(type="content_block_stop", index=index)


MESSAGE_START = {"type": "message_start", "message": {"role": "assistant", "content": []}}
MESSAGE_STOP = {"type": "message_stop"}


def stop_reason(reason, **others):
    return {"type": "message_delta", "delta": {"stop_reason": reason, **others}}


def messages(*events, reason="tool_use"):
    return Sse(MESSAGE_START, *events, stop_reason(reason), MESSAGE_STOP)
