"""Offering the toolbox to an MCP client, over stdio."""

import asyncio
import json
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any
from urllib.parse import quote

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from toolrun.core.cancel import Cancel
from toolrun.core.errors import ApprovalNeeded, ToolrunError
from toolrun.core.features import Feature
from toolrun.core.messages import Attachment, Call, JsonObject, Reason, Result, not_run
from toolrun.core.tool import Tool
from toolrun.core.version import VERSION
from toolrun.model.tool_adapter import ToolAdapter
from toolrun.model.wire import load_wire
from toolrun.tools.executor import Executor
from toolrun.tools.run_context import RunContext
from toolrun.tools.toolbox import Toolbox

MAX_CALLS_AT_ONCE = 16


def serve_stdio(toolbox: Toolbox, context: RunContext) -> None:
    """Returns when the client closes stdin."""
    done: Future[None] = Future()

    def run() -> None:
        try:
            asyncio.run(_Service(toolbox, context).run())
        except BaseException as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    # The SDK's read of stdin cannot be interrupted, so the thread that gets signals stays out of it.
    threading.Thread(target=run, daemon=True).start()
    try:
        done.result()
    except* BrokenPipeError:  # the client has gone
        pass


class _Service:
    def __init__(self, toolbox: Toolbox, context: RunContext) -> None:
        self._executor = Executor(toolbox, context)
        # A client is like an endpoint that does nothing natively: flat names, and every tool a function.
        self._adapter = ToolAdapter(toolbox, load_wire("chat"), frozenset({Feature.ALL_KEYWORDS}))
        self._tools = {
            self._adapter.address(tool)[1]: tool
            for tool in toolbox.tools.values()
            if tool.handler and tool.name in toolbox.allowed
        }
        self._threads = ThreadPoolExecutor(MAX_CALLS_AT_ONCE)
        self._one_at_a_time = asyncio.Lock()

    async def run(self) -> None:
        server = Server("toolrun", version=VERSION, on_list_tools=self._list, on_call_tool=self._call)
        async with stdio_server() as (requests, replies):
            await server.run(requests, replies, server.create_initialization_options())

    async def _list(self, context: Any, page: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[self._describe(tool) for tool in self._tools.values()])

    def _describe(self, tool: Tool) -> types.Tool:
        assert tool.handler
        spec = self._adapter.spec(tool._replace(strict=False))
        return types.Tool(
            name=spec.name,
            description=spec.description,
            input_schema=_object_schema(spec.parameters),
            annotations=types.ToolAnnotations(read_only_hint=tool.handler.read_only),
        )

    async def _call(self, context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        if not (tool := self._tools.get(call.name)):
            raise MCPError(types.INVALID_PARAMS, f"there is no tool named {json.dumps(call.name)}")
        result = await self._run(
            Call("mcp", call.name, json.dumps(call.arguments or {}, ensure_ascii=False)), tool
        )
        content = [types.TextContent(text=result.text), *map(_content, result.attachments)]
        return types.CallToolResult(content=content, is_error=result.is_error)

    async def _run(self, call: Call, tool: Tool) -> Result:
        def work() -> Result:
            try:
                return self._executor.execute(call._replace(name=tool.name), tool, cancel=cancel)[0]
            except ApprovalNeeded as error:
                return not_run(Reason.NOBODY_TO_ASK, _for_client(error), call.name)
            except ToolrunError as error:  # it would end a run, but a server goes on
                text = self._executor.toolbox.secrets.mask(_for_client(error))
                return Result(call.id, "error", f"{call.name} failed: {text}", reason=Reason.FAILED)

        assert tool.handler
        cancel = Cancel()
        async with nullcontext() if tool.handler.read_only or tool.handler.parallel else self._one_at_a_time:
            running = asyncio.get_running_loop().run_in_executor(self._threads, work)
            try:
                return await asyncio.shield(running)
            finally:
                cancel.cancel()  # does something only if the client cancelled the request
                with anyio.CancelScope(shield=True):  # the next call's turn comes when this one has ended
                    await asyncio.wait([running])


def _for_client(error: ToolrunError) -> str:
    return (
        f"{error.message}. When starting toolrun, the user can {error.hint}" if error.hint else error.message
    )


def _object_schema(schema: JsonObject) -> JsonObject:
    """MCP wants the root to say that it is an object, and takes no `true` or `false` for a property."""
    properties: JsonObject = {
        name: {True: {}, False: {"not": {}}}[each] if isinstance(each, bool) else each
        for name, each in schema.get("properties", {}).items()
    }
    return schema | {"type": "object", "properties": properties}


def _content(file: Attachment) -> types.ContentBlock:
    if file.media_type.startswith("image/"):
        return types.ImageContent(data=file.data, mime_type=file.media_type)
    uri = f"attachment:///{quote(file.name, errors='replace')}"
    return types.EmbeddedResource(
        resource=types.BlobResourceContents(uri=uri, mime_type=file.media_type, blob=file.data)
    )
