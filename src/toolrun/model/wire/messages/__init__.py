"""Anthropic's Messages."""

from toolrun.model.wire.messages.build import MessagesWire
from toolrun.model.wire.request import Wire

WIRE: Wire = MessagesWire()
