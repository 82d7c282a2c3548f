"""The batch that people write themselves with AsyncOpenAI: sdk_loop.py for each line, 64 at once."""

import asyncio
import json
import sys

from openai import AsyncOpenAI

import tools

client = AsyncOpenAI(base_url=sys.argv[1], api_key="none")
definitions = [{"type": "function", "function": json.loads(sys.argv[2])}]


async def answer(prompt):
    messages = [{"role": "user", "content": prompt}]
    while True:
        text, calls = "", {}
        async for chunk in await client.chat.completions.create(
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
            return text
        messages.append({"role": "assistant", "content": text or None, "tool_calls": list(calls.values())})
        for call in calls.values():
            result = getattr(tools, call["function"]["name"])(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


async def work(rows, output):
    for number, prompt in rows:
        print(json.dumps({"id": number, "answer": await answer(prompt.strip())}), file=output, flush=True)


async def main():
    with open("prompts.txt") as prompts, open("out.jsonl", "w") as output:
        rows = enumerate(prompts, 1)
        await asyncio.gather(*(work(rows, output) for _ in range(64)))


asyncio.run(main())
