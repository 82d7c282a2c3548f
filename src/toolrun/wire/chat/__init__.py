"""OpenAI's Chat Completions, which most gateways and local servers speak too."""

from toolrun.wire.chat.build import ChatWire
from toolrun.wire.request import Wire

WIRE: Wire = ChatWire()
