"""Sending the key, and trying what else might be accepted after a 401."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from toolrun.core.cancel import Cancel
from toolrun.core.errors import UsageError
from toolrun.core.limits import MB
from toolrun.model.reply import whole_body
from toolrun.model.transport import Request, Response
from toolrun.model.transport.failures import Failure, from_response
from toolrun.model.transport.http import Http

if TYPE_CHECKING:
    from toolrun.model.transport.key_command import KeyCommand

KeyHeaders = tuple[str, ...]  # the names of the headers that carry the key in one request


class Authenticated:
    """The transport to one URL with one source of keys. Safe to share between threads.

    `connect` gives the connections that send some headers. Of `ways`, the first that is accepted stays.
    """

    def __init__(
        self,
        connect: Callable[[dict[str, str]], Http],
        key: str | None,
        command: "KeyCommand | None",
        ways: Sequence[KeyHeaders],
    ) -> None:
        self._connect, self._key, self._command, self._ways = connect, key, command, ways
        self._connected: dict[tuple[KeyHeaders, str | None], Http] = {}

    @property
    def headers(self) -> dict[str, str]:
        return self._http(self._ways[0]).headers

    def back_off(self, seconds: float, everyone: bool) -> float:
        return self._http(self._ways[0]).back_off(seconds, everyone)

    def send(self, request: Request) -> AbstractContextManager[Response]:
        return self._trying(lambda http: http.send(request), request.cancel, proves=True)

    def exchange(self, url: str, cancel: Cancel) -> AbstractContextManager[Response]:
        """GET. A gateway may answer that without looking at the key."""
        return self._trying(lambda http: http.exchange(url, cancel), cancel, proves=False)

    @contextmanager
    def _trying(
        self, ask: Callable[[Http], AbstractContextManager[Response]], cancel: Cancel, proves: bool
    ) -> Iterator[Response]:
        ways, command, earlier = self._ways, self._command, None
        runs = command.runs if command else 0
        while True:
            http = self._http(ways[0])
            with ask(http) as response:
                if response.status != 401 or not (command or ways[1:]):
                    if proves and response.status < 300:
                        self._ways = ways[:1]
                    yield response
                    return
                body = whole_body(response, MB)
            refusal = from_response(401, response.headers, body)
            if command:
                _renew(command, runs, cancel, refusal)
                command = None
                if self._http(ways[0]) is not http:
                    continue
            # The same complaint about other headers is one about the key itself.
            if not ways[1:] or refusal.server_message == earlier:
                yield response._replace(chunks=iter([body]))
                return
            ways, earlier = ways[1:], refusal.server_message

    def _http(self, names: KeyHeaders) -> Http:
        key = self._command.key if self._command else self._key
        if (names, key) not in self._connected:
            headers = {name: f"Bearer {key}" if name == "authorization" else key for name in names if key}
            self._connected[names, key] = self._connect(headers)
        return self._connected[names, key]


def _renew(command: "KeyCommand", runs: int, cancel: Cancel, refusal: Failure) -> None:
    try:
        command.renew(runs, cancel)
    except UsageError as error:
        refusal.what, refusal.hint = f"{refusal.what}; then {error.message}", error.hint
        raise refusal from None
