"""What the live view shows: events go in, and finished lines and a live area come out. No I/O."""

import time
from collections import deque
from itertools import accumulate

from toolrun.core import events
from toolrun.core.messages import JsonObject
from toolrun.ui import summary
from toolrun.ui.card import Card, spinner
from toolrun.ui.lines import BOLD, DIM, YELLOW, Line, printable, wrap
from toolrun.ui.nested import Nesting
from toolrun.ui.prose import Prose
from toolrun.ui.typed import sent_rows

Block = Prose | Card

# Few, because a window that narrows may rewrap live rows off its top, where they cannot be erased.
_HELD_ROWS = 5


class Transcript:
    def __init__(self, *, show_answer: bool) -> None:
        self.width = 80
        self.showed_answer = False
        self.hurried = False  # further text is not laid out, but shown as it was written
        self._show_answer = show_answer
        self._finished: list[Line] = []
        self._printed = False
        self._waiting: tuple[float, float] | None = None  # since when; until when, before a retry
        self._nesting = Nesting()
        self._start_reply()

    def _start_reply(self) -> None:
        self._blocks: deque[Block] = deque()  # not in the scrollback yet, in the model's order
        self._cards: dict[str, Card] = {}
        self._newest: Block | None = None  # got the last delta
        self._has_text = self._has_calls = self._spilled = False

    def apply(self, event: events.Event) -> None:
        match event:
            case _ if event.parent and not isinstance(event, events.Notice):
                if (found := self._nesting.follow(event)) and (card := self._cards.get(found[0])):
                    assert isinstance(event, events.CallEvent)
                    card.nested[event.id] = found[1]
            case events.CallDelta():
                card = self._newest = self._card(event.id, event.name)
                card.name = event.name
                card.arguments.deltas.append(event.text)
            case events.TextDelta() | events.ReasoningDelta():
                prose = self._prose(reasoning=isinstance(event, events.ReasoningDelta))
                prose.add(event.text, verbatim=self.hurried)
            case events.CallStarted():
                self._add(
                    event.id,
                    Card(event.name, freeform=event.freeform, builtin=event.builtin, language=event.language),
                )
            case events.CallReady():
                self._card(event.id, event.name).arguments.settle(event.arguments)
            case events.CallRunning():
                self._card(event.id, event.name).running_since = time.monotonic()
            case events.CallOutput():
                self._card(event.id, event.name).add_output(event.text)
            case events.CallResult():
                self._end_call(event)
            case events.TurnStarted():
                self.settle(everything=True)
                self._start_reply()
                self._waiting = time.monotonic(), 0
            case events.TurnFinished():
                self.settle(everything=True)
                self._print([row for cited in event.citations for row in _note(summary.source(cited))])
            case events.Retry(resent=False):
                self._print(_note(f"({event.reason}, so it is shown again)") if self._spilled else [])
                self._start_reply()
            case events.Retry():
                self._retry(event)
            case events.ContextShrunk():
                self._print(_note(summary.shrunk(event.step, event.before, event.after, event.window)))
            case events.Steered():
                self._print(sent_rows(event.text, self.width))
            case events.Notice():
                self._warn(event.text)
            case events.Finished():
                self.settle(everything=True)
                self.showed_answer = self._show_answer and self._has_text and isinstance(event.answer, str)
                line = summary.totals(event)
                self._print(wrap([(line, DIM)], self.width) if line else [])

    def log(self, text: str) -> None:
        self._finished += _note(text)

    def make_way_for_question(self, name: str, arguments: JsonObject) -> None:
        self.settle()
        self._finished += [[]] if self._printed else []
        self._printed = True
        for card in self._cards.values():
            if card.name == name and card.running_since is None and card.arguments.value == arguments:
                card.asked = True
                return
        # The live area goes away, and with it the card of the agent or script that made the call.
        callers = dict.fromkeys(card.name for card in self._cards.values() if card.awaits(name))
        self._finished += _note(f"inside {' or '.join(callers)}:") if callers else []

    def settle(self, *, everything: bool = False) -> None:
        """The reply is whole: finish its text, and its calls up to the first that has no result."""
        while self._blocks:
            block = self._blocks[0]
            if isinstance(block, Card) and not block.result and not everything:
                break
            self._finish_first()
        if everything:
            self._waiting = None

    def frame(self, height: int) -> tuple[list[Line], list[Line]]:
        """The lines that were finished since the last frame, and the live area."""
        for card in self._cards.values():
            card.arguments.refresh()
        self._spill(height)
        finished, self._finished = self._finished, []
        first = self._blocks[0] if self._blocks else None
        gap: list[Line] = [[]] if self._printed and not (isinstance(first, Prose) and first.begun) else []
        live = self._arrange(height - len(gap)) or self._status()
        return finished, gap + live if live else []

    def _card(self, call_id: str, name: str) -> Card:
        return self._cards.get(call_id) or self._add(call_id, Card(name))

    def _add(self, call_id: str, card: Card) -> Card:
        self._cards[call_id] = self._newest = card
        self._blocks.append(card)
        self._has_calls |= not card.builtin
        return card

    def _prose(self, *, reasoning: bool) -> Prose:
        block = self._blocks[-1] if self._blocks else None
        if not isinstance(block, Prose) or block.reasoning != reasoning:
            self._blocks.append(block := Prose(reasoning=reasoning))
            self._has_text |= not reasoning
        self._newest = block
        return block

    def _end_call(self, result: events.CallResult) -> None:
        card = self._card(result.id, result.name)
        del self._cards[result.id]
        card.name, card.result = result.name, result
        if result.arguments:
            card.arguments.settle(result.arguments)
        if not card.builtin:  # a built-in call can end in the middle of the reply
            self.settle()

    def _retry(self, retry: events.Retry) -> None:
        if self._spilled:
            self._print([[("(the reply above was cut off, and is discarded)", DIM)]])
        self._warn(summary.retrying(retry))
        self._start_reply()
        self._waiting = time.monotonic(), time.monotonic() + retry.wait

    def _warn(self, text: str) -> None:
        first, *rest = printable(text).split("\n")
        lines = [[("warning: ", f"{BOLD};{YELLOW}"), (first, "")], *([(line, "")] for line in rest)]
        self._finished += [row for line in lines for row in wrap(line, self.width)]
        self._printed = True

    def _is_kept(self, block: Block) -> bool:
        """Text that no call follows is the answer, which may be the command's to print."""
        return isinstance(block, Card) or block.reasoning or self._show_answer or self._has_calls

    def _finish_first(self) -> None:
        block = self._blocks.popleft()
        if self._is_kept(block):
            self._print(block.finish(self.width), follows_on=isinstance(block, Prose) and block.begun)

    def _spill(self, height: int) -> None:
        """Move to the scrollback the text that the live area has no room for."""
        while self._blocks and self._is_kept(block := self._blocks[0]):
            if isinstance(block, Prose):
                if len(self._blocks) == 1:
                    if lines := block.overflow(self.width, min(height, _HELD_ROWS)):
                        self._print(lines, follows_on=block.begun)
                        block.begun = self._spilled = True
                    return
                if not block.begun and self._fits(height):
                    return
            elif not block.result or self._fits(height):
                return
            self._finish_first()
            self._spilled = True

    def _fits(self, height: int) -> bool:
        if len(self._blocks) > height:
            return False
        sizes = (len(block.preview(self.width, height + 1)) + 1 for block in self._blocks)
        return all(used <= height + 1 for used in accumulate(sizes))

    def _print(self, lines: list[Line], *, follows_on: bool = False) -> None:
        if lines:
            self._finished += [[], *lines] if self._printed and not follows_on else lines
            self._printed = True

    def _arrange(self, height: int) -> list[Line]:
        """Share the rows among the blocks. When they are scarce, those that are changing come first."""
        ranked = sorted(self._blocks, key=self._rank)
        shown = ranked[: max(height * 2 // 3, 1)]
        previews = {block: block.preview(self.width, height) for block in shown}
        in_order = [block for block in self._blocks if previews.get(block)]
        spaced = [row for block in in_order for row in [[], *previews[block]]][1:]
        if len(shown) == len(ranked) and len(spaced) <= height:
            return spaced
        more = [[(f"… and {len(ranked) - len(shown):,} more", DIM)]] if len(ranked) > len(shown) else []
        room = height - len(more)
        for position, block in enumerate(shown):
            others = len(shown) - position - 1
            share = room // (others + 1) if position else max(room // len(shown), (room - others) * 2 // 3)
            if len(previews[block]) > share:
                previews[block] = block.preview(self.width, max(share, 1))
            room -= len(previews[block])
        return [row for block in in_order for row in previews[block]] + more

    def _rank(self, block: Block) -> tuple[bool, bool]:
        changing = block.changing if isinstance(block, Card) else block is self._newest
        return not changing, block is not self._newest

    def _status(self) -> list[Line]:
        if not self._waiting:
            return []
        now, (since, retry_at) = time.monotonic(), self._waiting
        if now < retry_at:
            return [[spinner(), (f"retrying in {retry_at - now:.1f} s", DIM)]]
        waited = f"  {now - since:.0f} s" if now - since >= 2 else ""
        return [[spinner(), (f"waiting for the model{waited}", DIM)]]


def _note(text: str) -> list[Line]:
    """Left for the terminal to wrap, so that an address or a request can be copied in one piece."""
    return [[(line, DIM)] for line in printable(text).split("\n")]
