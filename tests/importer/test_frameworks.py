"""Python tools that were written for an agent framework."""

import os

import pytest
import yaml
from support.server import call

# A framework that nobody has heard of, with the habits of the known ones.
FRAMEWORK = """
    class RunContext: ...

    class Tool:
        def __init__(self, function, name=None, description="", **settings):
            self.name, self.description, self.func = name or function.__name__, description, function
            vars(self).update(settings)

    def tool(**settings):
        return lambda function: Tool(function, **settings)

    class Sealed:
        def __init__(self, function):
            self.invoke = lambda text: function(text)

    class Guarded:
        def __init__(self, function):
            self.func = function

        def __call__(self, **arguments):
            return "guarded"

    def register_tool(**settings):
        return lambda function: function
"""
TOOLS = '''
    import datetime
    from anthropic import beta_async_tool, beta_tool
    from pydantic import BaseModel, Field
    from framework import *

    class Order(BaseModel):
        count: int = Field(3, ge=1, description="How many.")

    @beta_tool
    def weekday(day: datetime.date) -> str:
        """Name the day."""
        return day.strftime("%A")

    @beta_async_tool
    async def later() -> str:
        """Wait."""
        return "later"

    @tool(name="order", description="Buy some.", args_schema=Order)
    def buy(ctx: RunContext, count):
        return count

    @tool()
    def needy(ctx: RunContext):
        return ctx.deps

    @Sealed
    def sealed(text: str):
        return text.upper()

    @Guarded
    def guarded():
        return "bypassed"

    @register_tool(name="wipe", requires_approval=True)
    def remove(): ...

    @tool(input_guardrails=[print])
    def checked(): ...

    class Counted(Tool):
        def __call__(self, **arguments):
            return self.func(**arguments) + 1

    @Counted
    def counted(a: int):
        return a

    def bare(ctx: RunContext): ...

    def plain():
        return "plain"

    plain_tool = Tool(plain)

    class Cart:
        def total(self):
            return 7
'''


def written(toolrun):
    return {file.stem: yaml.safe_load(file.read_text()) for file in (toolrun.cwd / "tools.d").glob("*.yaml")}


def answers(toolrun, server, *calls):
    server.script(list(calls), "Done")
    toolrun("once", "go", code=0, timeout=600)
    return server.last.results


def test_decorated_functions_are_imported_and_the_rest_is_named(toolrun, server):
    toolrun.write("framework.py", FRAMEWORK)
    toolrun.write("shop.py", TOOLS)

    run = toolrun("import", "shop.py", code=1)

    tools = written(toolrun)
    assert set(tools) == {
        "weekday",
        "later",
        "order",
        "sealed",
        "wipe",
        "checked",
        "counted",
        "bare",
        "plain",
    }
    assert {name for name in tools if tools[name]["handler"].get("confirm")} == {"wipe", "checked"}
    assert tools["order"]["description"] == "Buy some."
    assert tools["order"]["parameters"]["properties"] == {
        "count": {"type": "integer", "description": "How many.", "minimum": 1, "default": 3}
    }
    assert 'needy was not imported: it needs "ctx"' in run.stderr
    assert "also has Cart, guarded, left out" in run.stderr
    toolrun("import", "shop.py:Cart", code=0)
    toolrun("import", "shop.py:guarded", code=0)
    toolrun("validate", code=0)
    calls = [call("weekday", day="2027-01-01"), call("sealed", text="a"), call("counted", a=1)]
    calls += map(call, ["later", "order", "plain", "total", "guarded"])
    assert answers(toolrun, server, *calls) == ["Friday", "A", "2", "later", "3", "plain", "7", "guarded"]


def test_the_methods_of_a_tools_class_are_imported(toolrun, server):
    source = '''
        from pydantic import BaseModel

        class Tools:
            class Valves(BaseModel):
                step: int = 2

            def __init__(self):
                self.valves, self.total = self.Valves(), 0

            async def count(self, times: int, __user__: dict = {}, __event_emitter__=None) -> int:
                """
                Count up.
                :param times: How often.
                """
                await __event_emitter__({"type": "status", "data": __user__})
                self.total += times * self.valves.step
                return self.total

            @staticmethod
            def version() -> str:
                """Tell the version."""
                return "1"

            def _helper(self): ...
    '''

    toolrun("import", toolrun.write("webui.py", source), code=0)

    tools = written(toolrun)
    assert set(tools) == {"count", "version"}
    assert tools["count"]["parameters"]["properties"] == {
        "times": {"type": "integer", "description": "How often."}
    }
    toolrun("validate", code=0)
    assert answers(toolrun, server, call("count", times=1), call("count", times=2), call("version")) == [
        "2",
        "6",
        "1",
    ]


def test_validate_checks_a_method(toolrun):
    toolrun.write("tools.d/webui.py", "class Tools:\n    def count(self, times): ...")
    toolrun.tool("typo", python="webui.py:Tools.cuont")
    toolrun.tool("short", python="webui.py:Tools.count")

    report = toolrun("validate", code=1).stdout

    assert 'has no "cuont"; did you mean "count"?' in report
    assert 'count() needs "times"' in report
    assert '"self"' not in report


ADD = '''
{decorator}
{keyword} add({context}a: int, b: int = 2) -> int:
    """Add two numbers.

    Args:
        a: The first.
        b: The second.
    """
    return a + b
'''
CLASS = """
from pydantic import BaseModel, Field

class Input(BaseModel):
    a: int = Field(description="The first.")
    b: int = 2

class Adder(BaseTool):
    name: str = "add"
    description: str = "Add two numbers."
    args_schema: type[BaseModel] = Input

    def _run(self, **arguments):
        return arguments["a"] + arguments["b"]
"""
SMOLAGENTS_CLASS = """
from smolagents import Tool

class Adder(Tool):
    name, description, output_type = "add", "Add two numbers.", "integer"
    inputs = {"a": {"type": "integer", "description": "The first."}}

    def setup(self):
        self.b = 2

    def forward(self, a):
        return a + self.b
"""


def adding(imports, decorator="", context="", keyword="def", after=""):
    return imports + ADD.format(decorator=decorator, context=context, keyword=keyword) + after


REAL = {
    "langchain": adding("from langchain_core.tools import tool", "@tool"),
    "langchain-async": adding(
        "from langchain_core.tools import tool\nfrom langchain_core.runnables import RunnableConfig",
        "@tool(parse_docstring=True)",
        "config: RunnableConfig, ",
        "async def",
    ),
    "langchain-injected": adding(
        "from typing import Annotated\nfrom langchain_core.tools import InjectedToolArg, tool",
        "@tool",
        "user: Annotated[str, InjectedToolArg], ",
    ),
    "langchain-class": f"from langchain_core.tools import BaseTool{CLASS}",
    "openai": adding("from agents import *", "@function_tool", "ctx: RunContextWrapper[int], "),
    "pydantic-ai": adding(
        "from pydantic_ai import *\nagent = Agent()", "@agent.tool", "ctx: RunContext[int], "
    ),
    "pydantic-ai-object": adding("from pydantic_ai import Tool", after="adder = Tool(add)"),
    "smolagents": adding("from smolagents import tool", "@tool"),
    "smolagents-class": SMOLAGENTS_CLASS,
    "fastmcp": adding("from fastmcp import Context, FastMCP\nmcp = FastMCP()", "@mcp.tool", "ctx: Context, "),
    "crewai": adding("from crewai.tools import tool", '@tool("add")'),
    "crewai-class": f"from crewai.tools import BaseTool{CLASS}adder = Adder()",
    "llama-index": adding(
        "from llama_index.core.tools import FunctionTool", after="adder = FunctionTool.from_defaults(add)"
    ),
}


@pytest.mark.parametrize("name", REAL)
def test_the_real_frameworks(toolrun, server, name):
    if not (environment := os.environ.get("TOOLRUN_TEST_FRAMEWORKS")):
        pytest.skip("set TOOLRUN_TEST_FRAMEWORKS to a virtual environment that has them")
    toolrun.env |= {
        "VIRTUAL_ENV": environment,
        "OTEL_SDK_DISABLED": "true",
        "CREWAI_DISABLE_TELEMETRY": "true",
    }

    run = toolrun("import", toolrun.write("sums.py", REAL[name]), code=0, timeout=600)

    assert "warning" not in run.stderr
    (tool,) = written(toolrun).values()
    assert (tool["name"], tool["description"]) == ("add", "Add two numbers.")
    assert tool["parameters"]["required"] == ["a"]
    assert tool["parameters"]["properties"]["a"] == {"type": "integer", "description": "The first."}
    assert answers(toolrun, server, call("add", a=1)) == ["3"]
