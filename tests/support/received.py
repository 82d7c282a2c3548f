"""A request as the scripted server received it, readable without knowing which API it used."""

import json
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlsplit

APIS = {"chat": "/chat/completions", "responses": "/responses", "messages": "/messages"}


class Said(NamedTuple):
    role: str  # system, user or assistant
    text: str
    media: list  # the parts that are not text, as sent


class Called(NamedTuple):
    id: str
    name: str
    arguments: Any  # JSON text, or a custom tool's input


class Answered(NamedTuple):
    id: str
    text: str
    media: list
    is_error: bool | None = None  # only Messages has the flag


class Request:
    def __init__(self, number, method, path, headers, body, connection=0):
        self.number = number  # from 1
        self.method = method
        self.path = path  # with the query
        self.headers = headers  # names in lower case
        self.body = body
        self.connection = connection  # the same for requests that shared a socket

    @cached_property
    def json(self):
        return json.loads(self.body)

    @cached_property
    def api(self):
        return next((api for api, end in APIS.items() if urlsplit(self.path).path.endswith(end)), None)

    @cached_property
    def tools(self):
        """The definitions offered, by name: `crm.find` for a native namespace, its type for a built-in."""
        offered = {}
        for tool in self.json.get("tools", ()):
            if tool.get("type") == "namespace":
                offered |= {f"{tool['name']}.{member['name']}": member for member in tool["tools"]}
            else:
                flat = {**tool, **tool.get("function", {}), **tool.get("custom", {})}
                offered[flat.get("name") or flat["type"]] = flat
        return offered

    @property
    def tool_names(self):
        return list(self.tools)

    def parameters(self, tool_name):
        tool = self.tools[tool_name]
        return tool.get("parameters", tool.get("input_schema"))

    @cached_property
    def history(self):
        """Everything said, called and answered, in order."""
        read = {"chat": _chat, "responses": _responses, "messages": _messages}[self.api]
        return list(read(self.json))

    @property
    def calls(self):
        return [each for each in self.history if isinstance(each, Called)]

    @property
    def answers(self):
        return [each for each in self.history if isinstance(each, Answered)]

    @property
    def results(self):
        """The text of every tool result in the history."""
        return [each.text for each in self.answers]

    @property
    def system(self):
        return "\n".join(self._texts("system"))

    @property
    def user_texts(self):
        return self._texts("user")

    @property
    def assistant_texts(self):
        return self._texts("assistant")

    @property
    def media(self):
        """Every image or file part, from the user or from a tool."""
        return [part for each in self.history if not isinstance(each, Called) for part in each.media]

    def _texts(self, role):
        said = [each for each in self.history if isinstance(each, Said)]
        return [each.text for each in said if each.role == role and each.text]

    def history_fault(self):
        """Why a vendor would refuse this history, or None."""
        seen, waiting, answering = set(), [], False
        for each in self.history:
            if isinstance(each, Answered):
                if each.id not in waiting:
                    return f"the result for {each.id!r} answers no open call"
                if not each.text and not each.media:
                    return f"the result for {each.id!r} is empty"
                waiting.remove(each.id)
                answering = bool(waiting)
            elif waiting and (answering or (isinstance(each, Said) and each.role != "assistant")):
                break
            elif isinstance(each, Called):
                if not each.id or each.id in seen:
                    return f"the call id {each.id!r} is empty or used twice"
                seen.add(each.id)
                waiting.append(each.id)
        return f"the call {waiting[0]!r} has no result" if waiting else None


def _content(content):
    """A message's text and its other parts."""
    if not isinstance(content, list):
        return content or "", []
    texts = [part["text"] for part in content if "text" in part]
    return "\n".join(texts), [part for part in content if "text" not in part]


def _said(role, content):
    text, media = _content(content)
    return Said("system" if role == "developer" else role, text, [] if role == "assistant" else media)


def _chat(body):
    for message in body["messages"]:
        if message["role"] == "tool":
            yield Answered(message["tool_call_id"], *_content(message["content"]))
            continue
        yield _said(message["role"], message.get("content"))
        for call in message.get("tool_calls", ()):
            inner = call[call["type"]]
            yield Called(call["id"], inner["name"], inner.get("arguments", inner.get("input")))


def _responses(body):
    if body.get("instructions"):
        yield _said("system", body["instructions"])
    items = body["input"]
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        kind = item.get("type", "message")
        if kind == "message":
            yield _said(item["role"], item["content"])
        elif kind in ("function_call", "custom_tool_call"):
            name = f"{item['namespace']}.{item['name']}" if item.get("namespace") else item["name"]
            yield Called(item["call_id"], name, item.get("arguments", item.get("input")))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            yield Answered(item["call_id"], *_content(item["output"]))


def _messages(body):
    if body.get("system"):
        yield _said("system", body["system"])
    for message in body["messages"]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block.get("type") == "tool_use":
                yield Called(block["id"], block["name"], json.dumps(block["input"], ensure_ascii=False))
            elif block.get("type") == "tool_result":
                yield Answered(
                    block["tool_use_id"], *_content(block.get("content")), block.get("is_error", False)
                )
            elif block.get("type") == "text":
                yield _said(message["role"], [block])
            elif message["role"] == "user":
                yield Said("user", "", [block])
