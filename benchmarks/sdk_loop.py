"""The streaming loop that people write themselves with the openai package: no checks, no display."""

import json
import sys

from openai import OpenAI

import tools

client = OpenAI(base_url=sys.argv[1], api_key="none")
definitions = [{"type": "function", "function": json.loads(sys.argv[2])}]
messages = [{"role": "user", "content": "go"}]
while True:
    text, calls = "", {}
    for chunk in client.chat.completions.create(
        model="mock", messages=messages, tools=definitions, stream=True
    ):
        for choice in chunk.choices:
            text += choice.delta.content or ""
            for part in choice.delta.tool_calls or []:
                if part.id:
                    function = {"name": part.function.name, "arguments": ""}
                    calls[part.index] = {"id": part.id, "type": "function", "function": function}
                calls[part.index]["function"]["arguments"] += part.function.arguments or ""
    if not calls:
        print(text)
        break
    messages.append({"role": "assistant", "content": text or None, "tool_calls": list(calls.values())})
    for call in calls.values():
        result = getattr(tools, call["function"]["name"])(**json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
