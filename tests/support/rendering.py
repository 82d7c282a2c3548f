"""A `Reply` as each API sends it. Each renderer returns the stream's events and the whole body."""

import json

from support.replies import Call, Http, Sse

SIGNATURE = "c2lnbmF0dXJl"
ENCRYPTED_REASONING = "ZW5jcnlwdGVk"


def render(reply, request):
    renderer = {"chat": _chat, "responses": _responses, "messages": _messages}[request.api]
    calls = [
        _as_offered(each, request, position) if isinstance(each, Call) else each
        for position, each in enumerate(reply.calls)
    ]
    events, body = renderer(reply._replace(calls=calls), request)
    return Sse(*events) if request.json.get("stream") else Http(200, body)


def _as_offered(call, request, position):
    """The call with an id, in the form in which the request offered its tool."""
    call = call._replace(id=f"call_{request.number}_{position}" if call.id is None else call.id)
    if isinstance(call.arguments, dict):
        call = call._replace(arguments=json.dumps(call.arguments, ensure_ascii=False))
    if (
        call.namespace
        and f"{call.namespace}.{call.name}" not in request.tools
        and call.namespace != call.name
    ):
        call = call._replace(name=f"{call.namespace}__{call.name}", namespace=None)
    offered = request.tools.get(f"{call.namespace}.{call.name}" if call.namespace else call.name, {})
    if call.custom and offered.get("type") != "custom":
        escaped = _deltas(_pieces(call.arguments), lambda text: json.dumps(text)[1:-1])
        call = call._replace(arguments=['{"input": "', *escaped, '"}'], custom=False)
    return call


def _pieces(content):
    """Plain text goes in two deltas, so that every test exercises the joining."""
    if not isinstance(content, str):
        return content
    middle = len(content) // 2
    return [half for half in (content[:middle], content[middle:]) if half]


def _whole(content):
    return "".join(piece for piece in _pieces(content) if isinstance(piece, str))


def _deltas(content, event):
    return [event(piece) if isinstance(piece, str) else piece for piece in _pieces(content)]


def _has_calls(reply):
    return any(isinstance(each, Call) for each in reply.calls)


def _chat(reply, request):
    head = {"id": f"chatcmpl-{request.number}", "created": 1, "model": request.json["model"]}

    def chunk(finish_reason=None, **delta):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return {**head, "object": "chat.completion.chunk", "choices": [choice]}

    def call_chunks(call, index):
        kind, field = ("custom", "input") if call.custom else ("function", "arguments")
        first = {"id": call.id, "type": kind, kind: {"name": call.name, field: ""}}
        whole = {**first, kind: {"name": call.name, field: _whole(call.arguments)}}
        message.setdefault("tool_calls", []).append(whole)
        yield chunk(tool_calls=[{"index": index, **first}])
        yield from _deltas(
            call.arguments, lambda text: chunk(tool_calls=[{"index": index, kind: {field: text}}])
        )

    text_field = "refusal" if reply.ending == "refusal" else "content"
    message = {"role": "assistant", "content": None, text_field: _whole(reply.text) or None}
    if reply.reasoning:
        message["reasoning_content"] = _whole(reply.reasoning)
    events = [chunk(role="assistant")]
    events += _deltas(reply.reasoning, lambda text: chunk(reasoning_content=text))
    events += _deltas(reply.text, lambda text: chunk(**{text_field: text}))
    for each in reply.calls:
        events += call_chunks(each, len(message.get("tool_calls", ()))) if isinstance(each, Call) else [each]

    endings = {
        None: "tool_calls" if _has_calls(reply) else "stop",
        "filter": "content_filter",
        "refusal": "stop",
    }
    reason = endings.get(reply.ending, reply.ending)
    events.append(chunk(reason))
    choice = {"index": 0, "message": message, "finish_reason": reason}
    body = {**head, "object": "chat.completion", "choices": [choice]}
    if tokens := reply.usage:
        body["usage"] = {
            "prompt_tokens": tokens.input,
            "completion_tokens": tokens.output,
            "total_tokens": tokens.input + tokens.output,
            "prompt_tokens_details": {"cached_tokens": tokens.cached},
            "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
        }
        if request.json.get("stream_options"):
            events.append({**chunk(), "choices": [], "usage": body["usage"]})
    return [*events, "[DONE]"], body


def _responses(reply, request):
    output = []
    started = {
        "id": f"resp_{request.number}",
        "object": "response",
        "created_at": 1,
        "model": request.json["model"],
        "status": "in_progress",
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
    events = [{"type": "response.created", "response": started}]

    def event(kind, **fields):
        return {"type": f"response.{kind}", "output_index": len(output), **fields}

    def add(item, empty, middle):
        events.extend([event("output_item.added", item={**item, **empty}), *middle])
        events.append(event("output_item.done", item=item))
        output.append(item)

    def streamed(kind, content, done_field, **where):
        deltas = _deltas(content, lambda text: event(f"{kind}.delta", delta=text, **where))
        return [*deltas, event(f"{kind}.done", **{done_field: _whole(content)}, **where)]

    if reply.reasoning:
        where = {"item_id": f"rs_{request.number}", "summary_index": 0}
        part = {"type": "summary_text", "text": _whole(reply.reasoning)}
        item = {"type": "reasoning", "id": where["item_id"], "summary": [part]}
        middle = [event("reasoning_summary_part.added", part={**part, "text": ""}, **where)]
        middle += streamed("reasoning_summary_text", reply.reasoning, "text", **where)
        add(
            {**item, "encrypted_content": ENCRYPTED_REASONING},
            {"summary": [], "encrypted_content": None},
            middle,
        )
    for item in reply.items:
        add(item, {}, [])
    if reply.text:
        where = {"item_id": f"msg_{request.number}", "content_index": 0}
        kind, field = ("refusal", "refusal") if reply.ending == "refusal" else ("output_text", "text")
        part = {"type": kind, field: _whole(reply.text), **({"annotations": []} if field == "text" else {})}
        middle = [event("content_part.added", part={**part, field: ""}, **where)]
        middle += streamed(kind, reply.text, field, **where, **({"logprobs": []} if field == "text" else {}))
        item = {"type": "message", "id": where["item_id"], "role": "assistant", "status": "completed"}
        add({**item, "content": [part]}, {"status": "in_progress", "content": []}, middle)

    reasons = {None: None, "refusal": None, "length": "max_output_tokens", "filter": "content_filter"}
    reason = reasons.get(reply.ending, reply.ending)
    for call in reply.calls:
        if not isinstance(call, Call):
            events.append(call)
            continue
        kind, field = ("custom_tool_call", "input") if call.custom else ("function_call", "arguments")
        item = {
            "type": kind,
            "id": f"fc_{request.number}_{len(output)}",
            "call_id": call.id,
            "name": call.name,
        }
        item[field] = _whole(call.arguments)
        if reason and call is reply.calls[-1]:
            item["status"] = "incomplete"
        elif not call.custom:
            item["status"] = "completed"
        if call.namespace:
            item["namespace"] = call.namespace
        middle = streamed(f"{kind}_{field}", call.arguments, field, item_id=item["id"])
        add(item, {field: ""} if call.custom else {field: "", "status": "in_progress"}, middle)

    body = {**started, "status": "incomplete" if reason else "completed", "output": output}
    if reason:
        body["incomplete_details"] = {"reason": reason}
    if tokens := reply.usage:
        body["usage"] = {
            "input_tokens": tokens.input,
            "output_tokens": tokens.output,
            "total_tokens": tokens.input + tokens.output,
            "input_tokens_details": {"cached_tokens": tokens.cached, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
        }
    events.append({"type": f"response.{body['status']}", "response": body})
    for number, each in enumerate(events):
        if isinstance(each, dict):
            each["sequence_number"] = number
    return events, body


def _messages(reply, request):
    content = []
    started = {
        "id": f"msg_{request.number}",
        "type": "message",
        "role": "assistant",
        "model": request.json["model"],
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
    }
    if tokens := reply.usage:
        fresh = tokens.input - tokens.cached
        started["usage"] = {
            "input_tokens": fresh,
            "cache_read_input_tokens": tokens.cached,
            "output_tokens": 1,
        }
    events = [{"type": "message_start", "message": started}]

    def deltas(kind, field, pieces):
        head = {"type": "content_block_delta", "index": len(content)}
        return _deltas(pieces, lambda text: {**head, "delta": {"type": f"{kind}_delta", field: text}})

    def add(block, empty, middle):
        events.append(
            {"type": "content_block_start", "index": len(content), "content_block": {**block, **empty}}
        )
        events.extend([*middle, {"type": "content_block_stop", "index": len(content)}])
        content.append(block)

    if reply.reasoning:
        middle = deltas("thinking", "thinking", reply.reasoning) + deltas(
            "signature", "signature", [SIGNATURE]
        )
        block = {"type": "thinking", "thinking": _whole(reply.reasoning), "signature": SIGNATURE}
        add(block, {"thinking": "", "signature": ""}, middle)
    for block in reply.items:
        add(block, {}, [])
    if reply.text:
        add({"type": "text", "text": _whole(reply.text)}, {"text": ""}, deltas("text", "text", reply.text))
    for call in reply.calls:
        if not isinstance(call, Call):
            events.append(call)
            continue
        block = {
            "type": "tool_use",
            "id": call.id,
            "name": call.name,
            "input": _parsed(_whole(call.arguments)),
        }
        add(block, {"input": {}}, deltas("input_json", "partial_json", call.arguments))

    endings = {
        None: "tool_use" if _has_calls(reply) else "end_turn",
        "length": "max_tokens",
        "filter": "refusal",
    }
    ending = {"stop_reason": endings.get(reply.ending, reply.ending), "stop_sequence": None}
    body = {**started, "content": content, **ending}
    events.append({"type": "message_delta", "delta": ending})
    if tokens:
        events[-1]["usage"] = {"output_tokens": tokens.output}
        if tokens.reasoning:
            events[-1]["usage"]["output_tokens_details"] = {"thinking_tokens": tokens.reasoning}
        body["usage"] = {**started["usage"], **events[-1]["usage"]}
    return [*events, {"type": "message_stop"}], body


def _parsed(arguments):
    try:
        return json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        return arguments
