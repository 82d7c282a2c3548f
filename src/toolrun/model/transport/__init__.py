"""What the model needs of an endpoint. HTTP provides it, and so does a recording."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from toolrun.core.cancel import Cancel
from toolrun.core.messages import JsonObject, Message


class Inputs(NamedTuple):
    """What a request is built from, as far as the user decides it."""

    model: str
    system: str
    output_schema: JsonObject | None
    tool_choice: str
    tools: Mapping[str, JsonObject]  # by name, as their files define them
    messages: Sequence[Message]


class Course(NamedTuple):
    """Where a request stands in its run, so that a replay can take the same way."""

    thread: str = ""  # the call that it is nested in, or other work beside the conversation
    steps: Sequence[JsonObject] = ()  # by which the conversation was shrunk for it
    resent: bool = False  # it takes the place of one that did not fit


class Request(NamedTuple):
    body: bytes
    inputs: Callable[[], Inputs]  # only a recording needs them
    cancel: Cancel
    course: Course


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # by lower-case name
    chunks: Iterator[bytes]  # raises Failure if the connection does


class Transport(Protocol):
    def send(self, request: Request) -> AbstractContextManager[Response]:
        """Raises Failure if no response comes. The block ends without an exception if the reply was whole."""

    def back_off(self, seconds: float, everyone: bool) -> float:
        """The seconds to wait before a retry. With `everyone`, other threads hold their requests back too."""
