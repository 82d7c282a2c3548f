"""The bridge from toolrun's threads to the SDK, which is asynchronous and has a thread of its own."""

import asyncio
import json
import logging
import threading
import time
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING, Any, TypeVar

from toolrun.core.errors import HandlerFailed, ResourceError, UsageError
from toolrun.core.tool import Allow, Tool
from toolrun.handlers.base import Handler, Host
from toolrun.handlers.job import Job
from toolrun.handlers.mcp.launcher import Launcher, ServerFault
from toolrun.handlers.mcp.members import Listing, Member, members
from toolrun.handlers.mcp.results import add_result
from toolrun.process.resources import HINT, shortage, start_thread

if TYPE_CHECKING:
    from toolrun.handlers.mcp.server import Server

T = TypeVar("T")
_CLOSE_PATIENCE = 3.0  # seconds; the supervisor sees to whatever is left after that


def require_sdk() -> None:
    try:
        installed = version("mcp")
    except PackageNotFoundError:
        installed = None
    if not installed or not installed.startswith("2."):
        raise UsageError(
            f'MCP needs version 2 of the "mcp" package, and {installed or "none"} is installed',
            "install toolrun with its extra, toolrun[mcp]; in a clone of it: uv tool install '.[mcp]', "
            "or pip install '.[mcp]'",
        )
    # The SDK logs tracebacks for faults that toolrun reports in its own words.
    for name in ("mcp", "client"):
        if not (logger := logging.getLogger(name)).handlers:
            logger.addHandler(logging.NullHandler())


class McpHandler(Handler):
    def __init__(self, host: Host) -> None:
        require_sdk()
        super().__init__(host)
        self._servers: list[tuple[Tool, Server]] = []
        self._listings: dict[str, Listing] = {}  # the latest, by namespace
        self._changed: dict[str, list[Tool]] = {}
        self._relisting = threading.Lock()
        self._members: dict[str, tuple[Server, Member]] = {}
        self._variants: dict[tuple[Server, Allow | None], Server] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = start_thread(self._loop.run_forever)

    def members(self, namespaces: Sequence[Tool]) -> dict[str, list[Tool]]:
        """Start the servers side by side, and return each one's tools by its name."""
        prepared = []
        for namespace in namespaces:
            try:
                launcher = Launcher(namespace, self.host)
                where = f"{namespace.location}: the URL of {namespace.name}"
                prepared.append((namespace, launcher, launcher.settings.filled_url(self.host.secrets, where)))
            except UsageError as error:
                self.host.unavailable(error)
        for _, launcher, _ in prepared:
            launcher.start_early()
        from toolrun.handlers.mcp.server import Server  # takes a second, in which the servers start

        servers = [(namespace, Server(launcher, url)) for namespace, launcher, url in prepared]
        self._servers += servers
        listings = [self._submit(server.list_tools()) for _, server in servers]
        tools: dict[str, list[Tool]] = {namespace.name: [] for namespace in namespaces}
        for (namespace, server), listing in zip(servers, listings, strict=True):
            try:
                tools[namespace.name] = self._adopt(namespace, server, listing.result())
            except ServerFault as fault:
                self.host.unavailable(self._not_started(namespace, server, fault))
        return tools

    def changed_members(self) -> Mapping[str, list[Tool]]:
        with self._relisting:
            for namespace, server in self._servers:
                if server.is_stale and namespace.name in self._listings:
                    self._relist(namespace, server)
            return self._changed

    def _relist(self, namespace: Tool, server: "Server") -> None:
        try:
            listing = self._submit(server.list_tools()).result()
        except ServerFault as fault:
            message = f'the MCP server "{namespace.name}" keeps its old tools: asked for the new, it {fault}'
            self.host.warn(self.host.secrets.mask(message))
            return
        if listing != self._listings[namespace.name]:
            self._changed = self._changed | {namespace.name: self._adopt(namespace, server, listing)}

    def _adopt(self, namespace: Tool, server: "Server", listing: Listing) -> list[Tool]:
        self._listings[namespace.name] = listing
        masked = listing._replace(instructions=self.host.secrets.mask(listing.instructions))
        found = members(namespace, masked, self.host.warn)
        # Those that are gone stay here, for another run's call that is already on its way.
        self._members |= {member.tool.name: (server, member) for member in found}
        return [member.tool for member in found]

    def _not_started(self, namespace: Tool, server: "Server", fault: ServerFault) -> UsageError:
        if reason := shortage(fault):
            raise ResourceError(f"toolrun cannot connect to {namespace.name}: {reason}", HINT) from None
        message = f'{namespace.location}: the MCP server "{namespace.name}" {fault}'
        return UsageError(self.host.secrets.mask(message), server.launcher.hint(fault))

    def run(self, job: Job) -> None:
        server, member = self._members[job.tool.name]
        server = self._with_rights(server, job.spec.allow)
        try:
            json.dumps(job.arguments, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise HandlerFailed("its arguments hold half of a surrogate pair", verb="was not run") from None

        def show_progress(text: str) -> None:
            job.live.add(self.host.secrets.mask(f"{text}\n"))
            if job.live.due <= time.monotonic():
                job.live.flush()

        arguments = {member.parameters.get(name, name): value for name, value in job.arguments.items()}
        call = self._submit(server.call(member.name, arguments, show_progress, job.spec.timeout))
        try:
            with job.cancel.calling(call.cancel):
                result = call.result()
        except (TimeoutError, CancelledError):
            raise job.stopped() from None
        except ServerFault as fault:
            job.result.write(f"Its MCP server {fault}")
            raise HandlerFailed(verb="failed") from None
        finally:
            call.cancel()
        add_result(job, result)

    def close(self) -> None:
        async def close_all() -> None:
            servers = [*(server for _, server in self._servers), *self._variants.values()]
            await asyncio.gather(*(server.close() for server in servers))

        with suppress(TimeoutError):
            self._submit(close_all()).result(_CLOSE_PATIENCE)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _with_rights(self, server: "Server", allow: Allow | None) -> "Server":
        """A process's rights are fixed when it starts, so a call with other ones gets another process."""
        if allow == server.launcher.spec.allow or not server.launcher.settings.command:
            return server
        return self._variants.setdefault((server, allow), type(server)(server.launcher.allowing(allow), ""))

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)
