"""OpenAI's Responses, used statelessly: nothing is stored, and every item is sent back."""

from toolrun.wire.request import Wire
from toolrun.wire.responses.build import ResponsesWire

WIRE: Wire = ResponsesWire()
