"""The median seconds of a one-call run through a library's agent, in a process that has made some already.

    python warm_agent.py LIBRARY URL

The peers start a new conversation for each run. toolrun's agent keeps one, so its requests grow.
"""

import asyncio
import os
import statistics
import sys
import time

import tools

WARM_UP, TIMED = 10, 40
# Nothing may leave loopback.
os.environ.update(
    DO_NOT_TRACK="1",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
)


def toolrun(url):
    from toolrun import Agent

    agent = Agent(tools=["tools.d"], base_url=url, model="mock")

    async def run():
        return agent.run("go").answer

    return run


def pydantic_ai(url):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    Agent.instrument_all(False)
    model = OpenAIChatModel("mock", provider=OpenAIProvider(base_url=url, api_key="none"))
    agent = Agent(model, tools=[tools.lookup])

    async def run():
        return (await agent.run("go")).output

    return run


def openai_agents(url):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
    from openai import AsyncOpenAI

    set_tracing_disabled(True)
    model = OpenAIChatCompletionsModel("mock", AsyncOpenAI(base_url=url, api_key="none"))
    agent = Agent("agent", model=model, tools=[function_tool(tools.lookup)])

    async def run():
        return (await Runner.run(agent, "go")).final_output

    return run


async def main(library, url):
    run = {"toolrun": toolrun, "pydantic-ai": pydantic_ai, "openai-agents": openai_agents}[library](url)
    seconds = []
    for _ in range(WARM_UP + TIMED):
        start = time.perf_counter()
        answer = await run()
        seconds.append(time.perf_counter() - start)
        assert answer == "Done.", answer
    print(statistics.median(seconds[WARM_UP:]))


asyncio.run(main(*sys.argv[1:]))
