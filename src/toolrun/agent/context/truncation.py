"""Noticing a server that drops the start of a long request, and says nothing."""

import re
from collections.abc import Iterable

from toolrun.agent.history import History
from toolrun.core.messages import Message
from toolrun.model.wire.reader import Reply

_SMALLEST_COUNT = 500  # a smaller one is no window
_SMALLEST_SHORTFALL = 40  # tokens


class TruncationWatch:
    """The input tokens of one prompt's replies, beside the text that was sent for them."""

    def __init__(self, history: History) -> None:
        self.highest = 0  # the largest count so far
        self._history = history
        self._revision = -1
        self._read = self._count = 0  # the messages and the count of the last request that was read whole
        self._has_grown = False  # so the counts are real ones

    def is_cut(self, reply: Reply) -> bool:
        """Whether the server counted far fewer tokens than the text, or what was added to it, must have."""
        count, messages = reply.usage.input_tokens or 0, self._history.messages
        if self._revision != self._history.revision or reply.builtins:  # whose work is counted too
            self._revision, self._read, self._count = self._history.revision, 0, 0
        if reply.builtins:
            return False
        gained = count - self._count
        self._has_grown |= bool(self._read) and gained > 0
        self.highest = max(self.highest, count)
        if count > _SMALLEST_COUNT and (self._has_grown or not self._read):
            texts = list(_texts(messages[self._read :]))
            if gained < sum(map(len, texts)) / 8 and gained < (least := _fewest_tokens(texts)):
                return least >= _SMALLEST_SHORTFALL  # less is too little to tell, and adds up with the next
        self._read, self._count = len(messages), count
        return False


def _texts(messages: Iterable[Message]) -> Iterable[str]:
    for message in messages:
        yield message.text
        yield from (call.arguments for call in message.calls)
        yield from (result.text for result in message.results)


def _fewest_tokens(texts: Iterable[str]) -> float:
    """A bound that holds for padded tables too, where a run of spaces or dashes is one token."""
    return 0.6 * sum(len(re.findall(r"\w{1,8}", text)) for text in texts)
