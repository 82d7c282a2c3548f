"""`--verbose`: every request and reply, as it passes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from toolrun.model.transport import Request, Response, Transport

_HARMLESS_HEADERS = ("content-type", "user-agent", "anthropic-version", "anthropic-beta")


class Verbose:
    def __init__(
        self, inner: Transport, url: str, headers: Mapping[str, str], log: Callable[[str], None]
    ) -> None:
        self._inner, self._log = inner, log
        shown = [
            f"> {name}: {value if name in _HARMLESS_HEADERS else '[masked]'}"
            for name, value in headers.items()
        ]
        self._heading = "\n".join([f"> POST {url}", *shown])

    def back_off(self, seconds: float, everyone: bool) -> float:
        return self._inner.back_off(seconds, everyone)

    @contextmanager
    def send(self, request: Request) -> Iterator[Response]:
        self._log(f"{self._heading}\n> {request.body.decode()}")
        with self._inner.send(request) as response:
            self._log(f"< {response.status} {response.headers.get('content-type', '')}")
            yield response._replace(chunks=self._logged(response.chunks))

    def _logged(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        pending = bytearray()  # whole lines only, so that a secret is in one piece when it is masked
        for chunk in chunks:
            pending += chunk
            if b"\n" in chunk:
                lines, _, pending = pending.rpartition(b"\n")
                self._log_lines(lines)
            yield chunk
        self._log_lines(pending)

    def _log_lines(self, data: bytearray) -> None:
        if lines := [f"< {line.decode(errors='replace')}" for line in data.splitlines() if line]:
            self._log("\n".join(lines))
