"""Run tools written in YAML with any OpenAI- or Anthropic-compatible model.

with toolrun.Agent(tools=["tools.d"], base_url="http://localhost:8080/v1", model="local") as agent:
    print(agent.run("What time is it in Tokyo?").answer)
"""

from toolrun.core.version import VERSION

__version__ = VERSION

TYPE_CHECKING = False  # importing `typing` here would slow every command down
if TYPE_CHECKING:
    from toolrun.api import (
        Agent,
        CallDelta,
        CallOutput,
        CallReady,
        CallResult,
        CallStarted,
        ContextShrunk,
        Error,
        Event,
        Finished,
        ReasoningDelta,
        Retry,
        TextDelta,
        TurnFinished,
        Usage,
    )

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


def __getattr__(name: str) -> object:
    """The API is imported when it is first used, so that the command does not pay for it."""
    if name not in __all__:
        raise AttributeError(f"module 'toolrun' has no attribute {name!r}")
    from toolrun import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
