"""Anthropic's Messages."""

from toolrun.model.wire.base import Wire
from toolrun.model.wire.messages.build import MessagesWire

WIRE: Wire = MessagesWire()
