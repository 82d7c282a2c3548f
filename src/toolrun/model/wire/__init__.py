"""The wire formats. Each builds requests and reads replies, and does no I/O."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolrun.model.wire.base import Wire
    from toolrun.model.wire.reader import Reader


def load_wire(api: str) -> "Wire":
    wire: Wire = import_module(f"toolrun.model.wire.{api}").WIRE
    return wire


def load_reader(api: str) -> "type[Reader]":
    reader: type[Reader] = import_module(f"toolrun.model.wire.{api}.read").READER
    return reader
