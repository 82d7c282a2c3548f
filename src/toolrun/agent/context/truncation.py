"""Noticing a server that drops the start of a long request, and says nothing.

Its input tokens stop growing. So do those of a server that counts only what its cache lacks, and only the
same request, sent again, tells the two apart.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from toolrun.agent.history import History
from toolrun.core.json_text import encoded_length
from toolrun.core.messages import Message
from toolrun.model.capacity import Capacity
from toolrun.model.wire.reader import Reply

_SMALLEST_COUNT = 500  # a smaller one is no window
_SMALLEST_SHORTFALL = 40  # tokens

Verdict = Literal["whole", "cut", "cut or cached"]


class TruncationWatch:
    """The input tokens of one prompt's replies, beside the text that was sent for them."""

    def __init__(self, history: History, capacity: Capacity) -> None:
        self.highest = 0  # the largest count so far
        self._history, self._capacity = history, capacity
        self._revision = -1
        self._read = self._count = 0  # the messages and the count of the last request that was read whole
        self._has_grown = False  # so the counts are real ones

    def judge(self, reply: Reply, before: Reply | None) -> Verdict:
        """`before` is the reply that this same request got, if that was "cut or cached"."""
        capacity, usage = self._capacity, reply.usage
        count = usage.input_tokens or 0
        if before:
            capacity.counts_cached = 2 * count > (before.usage.input_tokens or 0)
        if capacity.counts_cached is False or not self._falls_short(reply):
            return "whole"
        if capacity.counts_cached or not _may_be_uncached_part(count, self._history.messages):
            return "cut"
        if 0 < 0.9 * self._count <= (usage.cached_tokens or 0):  # all of the last request is still there
            capacity.counts_cached = False
            return "whole"
        return "cut or cached"

    def _falls_short(self, reply: Reply) -> bool:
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


def _may_be_uncached_part(count: int, messages: Sequence[Message]) -> bool:
    """Whether the last reply, and what has followed it, could have that many tokens."""
    start = next((at for at in reversed(range(len(messages))) if messages[at].role == "assistant"), None)
    if start is None:
        return False
    reply, *answers = messages[start:]
    if any(each.attachments or any(result.attachments for result in each.results) for each in answers):
        return True
    return count <= _SMALLEST_COUNT + encoded_length([reply.reasoning, *_texts(messages[start:])]) / 2


def _texts(messages: Iterable[Message]) -> Iterable[str]:
    for message in messages:
        yield message.text
        yield from (call.arguments for call in message.calls)
        yield from (result.text for result in message.results)


def _fewest_tokens(texts: Iterable[str]) -> float:
    """A bound that holds for padded tables too, where a run of spaces or dashes is one token."""
    return 0.6 * sum(len(re.findall(r"\w{1,8}", text)) for text in texts)
