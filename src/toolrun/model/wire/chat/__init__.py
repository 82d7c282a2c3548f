"""OpenAI's Chat Completions, which most gateways and local servers speak too."""

from toolrun.model.wire.chat.build import ChatWire
from toolrun.model.wire.request import Wire

WIRE: Wire = ChatWire()
