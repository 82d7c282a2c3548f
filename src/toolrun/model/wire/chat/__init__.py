"""OpenAI's Chat Completions, which most gateways and local servers speak too."""

from toolrun.model.wire.base import Wire
from toolrun.model.wire.chat.build import ChatWire

WIRE: Wire = ChatWire()
