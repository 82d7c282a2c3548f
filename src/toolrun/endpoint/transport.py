"""What the model needs of an endpoint. HTTP provides it, and so does a recording."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # by lower-case name
    chunks: Iterator[bytes]  # raises Failure if the connection does


class Transport(Protocol):
    def send(self, body: bytes) -> AbstractContextManager[Response]:
        """Raises Failure if no response comes."""

    def pause(self, seconds: float, everyone: bool) -> None:
        """Wait before a retry. With `everyone`, other threads hold their requests back too."""
