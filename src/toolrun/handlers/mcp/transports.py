"""The ways that the SDK's messages travel: over a process's pipes, streamable HTTP or the older SSE."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, closing, suppress
from typing import Any

import anyio
import httpx2
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from toolrun.core import urls
from toolrun.core.limits import MAX_INPUT_BYTES, MB
from toolrun.handlers.mcp.launcher import ServerProcess

_MAX_MESSAGE_BYTES = 2 * MAX_INPUT_BYTES  # room for the largest attachment in base64


@asynccontextmanager
async def over_pipes(process: ServerProcess) -> AsyncIterator[Any]:
    loop = asyncio.get_running_loop()
    lines = asyncio.StreamReader(_MAX_MESSAGE_BYTES)
    assert process.popen.stdout
    # The transport closes a copy, so that a server can still print while it ends.
    copy = os.fdopen(os.dup(process.popen.stdout.fileno()), "rb", 0)
    stdout, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), copy)
    stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.popen.stdin)
    deliver, received = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with deliver:
            try:
                while line := await lines.readline():
                    if message := _parse(line, process):
                        await deliver.send(message)
            except ValueError:
                process.log(f"(it sent a message over the limit of {_MAX_MESSAGE_BYTES // MB} MB)\n")
            except anyio.BrokenResourceError:  # the session has ended
                pass

    async def write() -> None:
        with to_send:
            async for each in to_send:
                stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    with closing(stdout), closing(stdin), received, outgoing:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            tasks.start_soon(write)
            yield received, outgoing
            tasks.cancel_scope.cancel()


def _parse(line: bytes, process: ServerProcess) -> SessionMessage | None:
    text = line.decode(errors="replace")
    try:
        return SessionMessage(types.jsonrpc_message_adapter.validate_python(json.loads(text), by_name=False))
    except (ValueError, RecursionError):  # many servers print a banner or a log line on stdout
        process.log(text)
        return None


@asynccontextmanager
async def over_http(
    url: str, headers: Mapping[str, str], on_status: Callable[[str], None]
) -> AsyncIterator[Any]:
    async with (
        _client(url, headers, on_status) as client,
        streamable_http_client(
            url, http_client=client, max_sse_event_size=_MAX_MESSAGE_BYTES, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


@asynccontextmanager
async def over_sse(
    url: str, headers: Mapping[str, str], on_status: Callable[[str], None], on_end: Callable[[], None]
) -> AsyncIterator[Any]:
    """The session lasts as long as its one stream of events. The SDK does not say when that ends."""
    deliver, received = anyio.create_memory_object_stream[SessionMessage | Exception]()
    relaying = anyio.CancelScope()

    def note_status(status: str) -> None:
        on_status(status)
        if status:  # the SDK sends nothing more after a refusal, and would wait for an answer
            relaying.cancel()

    async def relay(events: Any) -> None:
        with deliver, relaying, suppress(anyio.BrokenResourceError):
            async for each in events:
                await deliver.send(each)
        on_end()

    def client(*_: Any, **__: Any) -> httpx2.AsyncClient:
        return _client(url, headers, note_status)

    with deliver, received:
        async with (
            sse_client(url, httpx_client_factory=client, max_sse_event_size=_MAX_MESSAGE_BYTES) as streams,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(relay, streams[0])
            yield received, streams[1]
            tasks.cancel_scope.cancel()


def _client(url: str, headers: Mapping[str, str], on_status: Callable[[str], None]) -> httpx2.AsyncClient:
    async def note_status(response: httpx2.Response) -> None:
        if response.request.method == "POST":  # the SDK's own errors leave the status out
            on_status(f"HTTP {response.status_code} {response.reason_phrase}" if response.is_error else "")

    # No timeout here: the handler's own applies.
    return httpx2.AsyncClient(
        headers=headers,
        timeout=None,
        trust_env=not urls.is_loopback(url),
        event_hooks={"response": [note_status]},
    )
