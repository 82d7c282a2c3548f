"""One session with an MCP server. Everything here runs on the handler's event loop."""

import asyncio
from contextlib import suppress
from typing import Any, Literal

from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from pydantic import ValidationError

from toolrun.core.version import VERSION
from toolrun.handlers.mcp.launcher import Launcher, ServerFault
from toolrun.handlers.mcp.transports import over_http, over_pipes, over_sse

# With the handshake; without it, as the newest servers are; or with it, over the oldest HTTP transport.
Mode = Literal["legacy", "auto", "sse"]


class McpConnection:
    """One session, held open by a task of its own, because the SDK must be left by the task that entered."""

    def __init__(self, launcher: Launcher, url: str, mode: Mode) -> None:
        self.process = launcher.start() if launcher.settings.command else None
        self.client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self.listed: list[Any] = []
        self.calls = 0
        self.is_stale = True  # whether its tools may differ from those last listed
        self.http_status = ""
        self._closing = asyncio.Event()
        self._at_exit = self._has_ended = False
        self.task = asyncio.create_task(self._hold(self._transport(launcher, url, mode), mode))

    @property
    def is_open(self) -> bool:
        has_ended = self.process.popen.returncode is not None if self.process else self._has_ended
        return not (has_ended or self._closing.is_set())

    def close(self, *, at_exit: bool = False) -> None:
        if self._closing.is_set():
            return
        if self.client.cancel():
            asyncio.get_running_loop().call_soon(self.task.cancel)  # it is still waiting for the handshake
        else:
            self._at_exit = at_exit
        self._closing.set()

    async def fault(self, error: BaseException, seconds: float) -> ServerFault:
        problem = _describe(error, seconds) + (f" ({self.http_status})" if self.http_status else "")
        if self.process and type(error) not in (MCPError, ValidationError):
            problem = await asyncio.to_thread(self.process.explain, problem)
        return ServerFault(problem)

    def _transport(self, launcher: Launcher, url: str, mode: Mode) -> Any:
        if self.process:
            return over_pipes(self.process)
        if mode == "sse":
            return over_sse(url, launcher.headers, self._note_status, self._note_end)
        return over_http(url, launcher.headers, self._note_status)

    async def _hold(self, transport: Any, mode: Mode) -> None:
        try:
            async with Client(
                transport,
                mode="auto" if mode == "auto" else "legacy",
                message_handler=self._note_message,
                client_info=types.Implementation(name="toolrun", version=VERSION),
                middleware=[self._keep_listing],
                validate_tool_results=False,  # the call has run, so its result is worth having in any shape
            ) as client:
                self.client.set_result(client)
                listening = asyncio.create_task(self._listen(client))
                await self._closing.wait()
                listening.cancel()
        except Exception as error:
            if not self.client.done():
                self.client.set_exception(_innermost(error))
        finally:
            self._closing.set()
            if self.process:
                await asyncio.to_thread(self.process.stop, at_exit=self._at_exit)

    async def _listen(self, client: Client) -> None:
        """The newest servers announce changes only to those who ask. The SDK refuses this for the others."""
        with suppress(Exception):
            if tools_may_change(client):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self.is_stale = True

    async def _note_message(self, message: Any) -> None:
        self.is_stale |= isinstance(message, types.ToolListChangedNotification)

    def _note_end(self) -> None:
        self._has_ended = True

    def _note_status(self, status: str) -> None:
        self.http_status = status

    async def _keep_listing(self, message: Any, call_next: Any) -> Any:
        """Take the tools before the SDK sees them: it would refuse the whole list for one bad schema."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        self.listed += result["tools"]
        # The SDK needs only those that have arguments for it to copy into HTTP headers.
        return result | {"tools": [tool for tool in result["tools"] if "'x-mcp-header'" in repr(tool)]}


def tools_may_change(client: Client) -> bool:
    tools = client.server_capabilities.tools
    return bool(tools and tools.list_changed)


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _describe(error: BaseException, seconds: float) -> str:
    if isinstance(error, TimeoutError):
        return f"did not answer within {seconds:g} s"
    if isinstance(error, ConnectionClosedError):
        cause = error.__cause__
        return (
            f"could not be reached: {str(cause) or type(cause).__name__}"
            if cause
            else "closed the connection"
        )
    if isinstance(error, MCPError):
        return f"answered with an error: {error.message}"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"sent an answer that is not valid MCP: {'.'.join(map(str, first['loc']))}: {first['msg']}"
    return f"could not be used: {str(error) or type(error).__name__}"
