"""Talking to one MCP server. Everything here runs on the handler's event loop."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from toolrun.core.messages import JsonObject
from toolrun.core.version import VERSION
from toolrun.handlers.mcp.launcher import Launcher, ServerFault
from toolrun.handlers.mcp.transports import over_http, over_pipes

MIN_START_SECONDS = 10  # a `timeout` that suits the calls may be too short to start the server in
_PING_SECONDS = 1


class Server:
    """Connects when it is first needed, and again after the server has died or hung."""

    def __init__(self, launcher: Launcher) -> None:
        self.launcher = launcher
        self._connection: _Connection | None = None
        self._connections: list[_Connection] = []  # with those that are still closing
        self._connecting = asyncio.Lock()
        # The handshake comes first: older servers crash on the SDK's probe, or keep it waiting for 10 s.
        self._mode = "legacy"
        self._start_seconds = max(launcher.spec.timeout, MIN_START_SECONDS)

    async def list_tools(self) -> list[Any]:
        """Every page of the list, as the server wrote it."""
        connection, client = await self._connect()
        cursors: list[str | None] = [None]
        try:
            async with asyncio.timeout(self._start_seconds):
                while cursor := (await client.list_tools(cursor=cursors[-1])).next_cursor:
                    if cursor in cursors:
                        break
                    cursors.append(cursor)
        except Exception as error:
            if isinstance(error, MCPError) and error.code == types.METHOD_NOT_FOUND:
                return []
            raise await connection.fault(error, self._start_seconds) from None
        return connection.listed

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
        return result.model_dump(by_alias=True, exclude_none=True)

    async def close(self) -> None:
        for connection in self._connections:
            connection.close(at_exit=True)
        await asyncio.gather(*(connection.task for connection in self._connections), return_exceptions=True)

    async def _connect(self) -> tuple["_Connection", Client]:
        async with self._connecting:
            while True:
                if not (self._connection and self._connection.is_open):
                    self._reconnect()
                assert self._connection
                try:
                    ready = asyncio.shield(self._connection.client)
                    return self._connection, await asyncio.wait_for(ready, self._start_seconds)
                except Exception as error:
                    refused = type(error) is MCPError and self._mode == "legacy"
                    fault = None if refused else await self._connection.fault(error, self._start_seconds)
                    self._connection.close()
                    if fault:
                        raise fault from None
                    self._mode = "auto"  # the newest servers have no handshake

    def _reconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = _Connection(self.launcher, self._mode)
        self._connections = [each for each in self._connections if not each.task.done()] + [self._connection]


class _Connection:
    """One session, held open by a task of its own, because the SDK must be left by the task that entered."""

    def __init__(self, launcher: Launcher, mode: str) -> None:
        self.process = launcher.start() if launcher.settings.command else None
        self.client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self.listed: list[Any] = []
        self.calls = 0
        self._http_status = ""
        self._closing = asyncio.Event()
        self._at_exit = False
        self.task = asyncio.create_task(self._hold(launcher, mode))

    @property
    def is_open(self) -> bool:
        has_ended = self.process and self.process.popen.returncode is not None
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
        problem = _describe(error, seconds) + (f" ({self._http_status})" if self._http_status else "")
        if self.process and type(error) not in (MCPError, ValidationError):
            problem = await asyncio.to_thread(self.process.explain, problem)
        return ServerFault(problem)

    async def _hold(self, launcher: Launcher, mode: str) -> None:
        try:
            async with Client(
                over_pipes(self.process)
                if self.process
                else over_http(launcher.settings.url, launcher.headers, self._note_status),
                mode=mode,
                client_info=types.Implementation(name="toolrun", version=VERSION),
                middleware=[self._keep_listing],
                validate_tool_results=False,  # the call has run, so its result is worth having in any shape
            ) as client:
                self.client.set_result(client)
                await self._closing.wait()
        except Exception as error:
            if not self.client.done():
                self.client.set_exception(_innermost(error))
        finally:
            self._closing.set()
            if self.process:
                await asyncio.to_thread(self.process.stop, at_exit=self._at_exit)

    def _note_status(self, status: str) -> None:
        self._http_status = status

    async def _keep_listing(self, message: Any, call_next: Any) -> Any:
        """Take the tools before the SDK sees them: it would refuse the whole list for one bad schema."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        self.listed += result["tools"]
        # The SDK needs only those that have arguments for it to copy into HTTP headers.
        return result | {"tools": [tool for tool in result["tools"] if "'x-mcp-header'" in repr(tool)]}


async def _responds(client: Client) -> bool:
    try:
        with suppress(MCPError):  # a refusal is a sign of life too
            await asyncio.wait_for(client.session.send_ping(), _PING_SECONDS)
    except TimeoutError:
        return False
    return True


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
