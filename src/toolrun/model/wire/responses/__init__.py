"""OpenAI's Responses, used statelessly: nothing is stored, and every item is sent back."""

from toolrun.model.wire.base import Wire
from toolrun.model.wire.responses.build import ResponsesWire

WIRE: Wire = ResponsesWire()
