"""Talking to one MCP server. Everything here runs on the handler's event loop."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from toolrun.core.messages import JsonObject
from toolrun.handlers.mcp.connection import McpConnection, Mode, tools_may_change
from toolrun.handlers.mcp.launcher import Launcher
from toolrun.handlers.mcp.members import Listing

MIN_START_SECONDS = 10  # a `timeout` that suits the calls may be too short to start the server in
_PING_SECONDS = 1


class Server:
    """Connects when it is first needed, and again after the server has died or hung."""

    def __init__(self, launcher: Launcher, url: str) -> None:
        self.launcher, self._url = launcher, url
        self._connection: McpConnection | None = None
        self._connections: list[McpConnection] = []  # with those that are still closing
        self._connecting = asyncio.Lock()
        # The handshake comes first: older servers crash on the SDK's probe, or keep it waiting for 10 s.
        self._mode: Mode = "legacy"
        self._start_seconds = max(launcher.spec.timeout, MIN_START_SECONDS)

    @property
    def is_stale(self) -> bool:
        """Whether its tools may have changed since they were listed. Any thread may ask."""
        connection = self._connection
        return bool(connection and connection.is_open and connection.is_stale)

    async def list_tools(self) -> Listing:
        """Every page of the list, as the server wrote it."""
        connection, client = await self._connect()
        connection.listed, connection.is_stale = [], False
        cursors: list[str | None] = [None]
        try:
            async with asyncio.timeout(self._start_seconds):
                while cursor := (await client.list_tools(cursor=cursors[-1])).next_cursor:
                    if cursor in cursors:
                        break
                    cursors.append(cursor)
        except Exception as error:
            if isinstance(error, MCPError) and error.code == types.METHOD_NOT_FOUND:
                return Listing([], "")
            raise await connection.fault(error, self._start_seconds) from None
        return Listing(connection.listed, client.instructions or "")

    async def call(
        self,
        name: str,
        arguments: JsonObject,
        show: Callable[[str], None],
        timeout: float,
        retry: bool = True,
    ) -> JsonObject:
        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            show(message or f"{progress:g}" + (f" of {total:g}" if total else ""))

        connection, client = await self._connect()
        may_change = tools_may_change(client)
        connection.calls += 1
        try:
            async with asyncio.timeout(timeout):
                result = await client.call_tool(name, arguments, progress_callback=on_progress)
        except TimeoutError:
            if connection.calls == 1 and not await _responds(client):
                connection.close()  # it is stuck in that call, and would fail every later one
            raise
        except SessionNotFoundError as error:  # the server has restarted, and did not run the call
            connection.close()
            if retry:
                return await self.call(name, arguments, show, timeout, retry=False)
            raise await connection.fault(error, timeout) from None
        except Exception as error:
            fault = await connection.fault(error, timeout)
            if isinstance(error, ConnectionClosedError) and connection.process:
                connection.close()
            raise fault from None
        finally:
            connection.calls -= 1
            # An announcement may come just after the result, or by another connection.
            connection.is_stale |= may_change
        return result.model_dump(by_alias=True, exclude_none=True)

    async def close(self) -> None:
        for connection in self._connections:
            connection.close(at_exit=True)
        await asyncio.gather(*(connection.task for connection in self._connections), return_exceptions=True)

    async def _connect(self) -> tuple[McpConnection, Client]:
        async with self._connecting:
            first_mode, fault = self._mode, None
            while True:
                if not (self._connection and self._connection.is_open):
                    self._reconnect()
                connection = self._connection
                assert connection
                try:
                    ready = asyncio.shield(connection.client)
                    return connection, await asyncio.wait_for(ready, self._start_seconds)
                except Exception as error:
                    following = self._next_mode(error, connection.http_status)
                    # If SSE was only a guess, the refusal that led to it says more.
                    if following != "auto" and not (fault and not connection.http_status):
                        fault = await connection.fault(error, self._start_seconds)
                    connection.close()
                    self._mode = following or first_mode
                    if fault and not following:
                        raise fault from None

    def _next_mode(self, error: Exception, http_status: str) -> Mode | None:
        if self._mode == "legacy" and type(error) is MCPError:
            return "auto"  # the newest servers have no handshake
        # The protocol's own way to recognise the older transport.
        is_refused = http_status.startswith(("HTTP 400", "HTTP 404", "HTTP 405"))
        return "sse" if self._mode != "sse" and is_refused else None

    def _reconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = McpConnection(self.launcher, self._url, self._mode)
        self._connections = [each for each in self._connections if not each.task.done()] + [self._connection]


async def _responds(client: Client) -> bool:
    try:
        with suppress(MCPError):  # a refusal is a sign of life too
            await asyncio.wait_for(client.session.send_ping(), _PING_SECONDS)
    except TimeoutError:
        return False
    return True
