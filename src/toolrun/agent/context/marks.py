"""What context steps leave in a conversation, and what they go by. Any run needs these; few take a step."""

import json
import re
from collections.abc import Container, Sequence
from typing import NamedTuple

from toolrun.core.messages import Message

EARLIER_CALLS, EARLIER_PROMPTS = "earlier-calls", "earlier-prompts"
GO_ON = (
    "(You have begun on this, as the summary says. Go on from there, and repeat no call that had effects.)"
)

_ARGUMENT_STUB = r'\[Cleared: \w+\(id=\\?"([^"\\]+):arguments'


class Past(NamedTuple):
    """What summaries have replaced, and is handed on from one to the next."""

    prompts: tuple[str, ...] = ()
    effects: tuple[str, ...] = ()


def is_prompt(message: Message) -> bool:
    return message.role == "user" and not message.automatic and not message.steering


def is_in_summary(messages: Sequence[Message], prompt_at: int | None) -> bool:
    """Whether a summary has taken in the last prompt, or some of the work on it."""
    return prompt_at is None or any(each.automatic and each.text == GO_ON for each in messages[prompt_at:])


def pointer(reader: str, key: str) -> str:
    return f"{reader}(id={json.dumps(key, ensure_ascii=False)})"


def holds_stub(arguments: str, call_ids: Container[str]) -> bool:
    """Whether a model has copied a cleared argument, which would write the stub in place of the value."""
    return "[Cleared: " in arguments and any(
        each in call_ids for each in re.findall(_ARGUMENT_STUB, arguments)
    )
