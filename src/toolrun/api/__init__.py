"""The Python API. `toolrun/__init__.py` hands out these names."""

from toolrun.api.agent import Agent, Error
from toolrun.core.events import (
    CallDelta,
    CallOutput,
    CallReady,
    CallResult,
    CallStarted,
    ContextShrunk,
    Event,
    Finished,
    ReasoningDelta,
    Retry,
    TextDelta,
    TurnFinished,
)
from toolrun.core.messages import Usage

__all__ = [
    "Agent",
    "CallDelta",
    "CallOutput",
    "CallReady",
    "CallResult",
    "CallStarted",
    "ContextShrunk",
    "Error",
    "Event",
    "Finished",
    "ReasoningDelta",
    "Retry",
    "TextDelta",
    "TurnFinished",
    "Usage",
]
