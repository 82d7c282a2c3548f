"""Anthropic's Messages."""

from toolrun.wire.messages.build import MessagesWire
from toolrun.wire.request import Wire

WIRE: Wire = MessagesWire()
