"""Asking for a reply with a request that fits: before the window is reached, and after a refusal."""

from collections.abc import Generator, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from toolrun.agent.context.truncation import TruncationWatch
from toolrun.agent.history import History
from toolrun.agent.options import RunOptions
from toolrun.core.errors import BadRequest, ContextOverflow, StaleRecording, UsageError
from toolrun.core.events import ContextShrunk, Event, Notice, Retry
from toolrun.core.spelling import option
from toolrun.model.capacity import FULL, MOST_FILE_BYTES, Size
from toolrun.model.client import ModelClient
from toolrun.model.model import Model
from toolrun.model.transport import Course
from toolrun.model.wire.reader import Reply
from toolrun.tools.run_context import RunContext

if TYPE_CHECKING:
    from toolrun.agent.context.shrinker import Shrinker

# Tokens. A model that can read more is still worse at it, and each turn pays for all of it.
DEFAULT_WINDOW = 200_000

_SMALLEST_WINDOW = 2048
_MOST_RESENDS = 6
_FIXED_PART = "the system prompt, the tools and the latest prompt cannot be made smaller"


class _Misfit:
    """A request that seems too large, and the best guess at the window. None if size is not the trouble."""

    def __init__(
        self, tokens: int, window: int | None, vague: BadRequest | None = None, is_doubtful: bool = False
    ) -> None:
        self.tokens, self.window = tokens, window
        self.vague = vague  # a refusal whose words say nothing of size
        self.is_doubtful = is_doubtful  # it is vague, and the model should be able to read far more


class ContextKeeper:
    """The guard of one prompt's requests. A step is kept only once the smaller request has its reply."""

    def __init__(
        self, model: Model, client: ModelClient, history: History, options: RunOptions, run: RunContext
    ) -> None:
        self._model, self._capacity, self._client = model, model.capacity, client
        self._history, self._options, self._run = history, options, run
        self._plain_course = Course(run.call_id)
        self._watch = TruncationWatch(history, model.capacity)
        self._summary_failed_at = 0  # tokens

    def ask(self, turn: int, choice: str) -> Generator[Event, None, Reply]:
        """As `ModelClient.ask`."""
        try:
            asking = self._ask_as_recorded if self._model.replay else self._ask_fitting
            reply, size = yield from asking(turn, choice)
            yield from self._confirm(turn, size)
            return reply
        finally:
            self._history.withdraw()

    def summarise(self) -> Iterator[Event]:
        """Summarise now, whatever the size."""
        if not any(message.role == "assistant" for message in self._history.messages):
            raise UsageError("there is nothing to summarise yet")
        window = self._window(self._tokens())
        yield from self._shrinker.summarise(self._history.messages, window, 0, self._run.call_id)
        yield from self._confirm(0, self._client.measure())

    def _ask_fitting(self, turn: int, choice: str) -> Generator[Event, None, tuple[Reply, Size]]:
        size = self._client.measure()
        tokens = self._capacity.tokens(size)
        if tokens > FULL * (window := self._window(tokens)) or size.file_bytes > MOST_FILE_BYTES:
            yield from self._fit(turn, tokens, window)
            size = self._client.measure()
        misfit: _Misfit | None = None  # for which the request was last shrunk
        unsure: Reply | None = None  # whose count the next reply is to explain
        for resends in range(_MOST_RESENDS + 1):
            may_resend = self._options.compact and resends < _MOST_RESENDS
            try:
                reply = yield from self._client.ask(turn, choice, self._course(resent=resends > 0))
            except (ContextOverflow, BadRequest) as refusal:
                if misfit and misfit.vague:  # it had one try, so size was not the trouble
                    raise misfit.vague from None
                found = self._sorted(refusal, size)
                if may_resend and found.is_doubtful and not resends:
                    yield Retry(turn, 1, 0, "the request was refused")
                    continue
                if not (may_resend and (yield from self._shrink_to(found.window, turn))):
                    raise
                reason = "the request was too large"
            else:
                verdict = self._watch.judge(reply, unsure)
                if verdict == "whole" and reply.ending != "context_limit":
                    break
                may_resend &= not self._history.ends_with_remote_approval
                if may_resend and verdict == "cut or cached":
                    self._history.spend((unsure := reply).usage)
                    yield Retry(turn, resends + 1, 0, "the server counted only a part of the request")
                    continue
                tokens = self._capacity.tokens(size)
                window = tokens if verdict == "whole" else max(self._watch.highest, _SMALLEST_WINDOW)
                if not (may_resend and (yield from self._shrink_to(window, turn))):
                    yield from () if verdict == "whole" else self._warn_of_truncation(turn, reply)
                    return reply, size
                self._history.spend(reply.usage)
                found, reason = _Misfit(tokens, window), "the server had no room for all of the request"
            misfit, unsure, size = found, None, self._client.measure()
            yield Retry(turn, resends + 1, 0, reason)
        self._capacity.accepted(size, None if reply.builtins else reply.usage.input_tokens)
        if misfit:
            self._learn(misfit)
        return reply, size

    def _ask_as_recorded(self, turn: int, choice: str) -> Generator[Event, None, tuple[Reply, Size]]:
        """A replay takes the recorded run's steps, and decides nothing by itself."""
        from toolrun.agent.context.steps import Step

        replay, thread, resends = self._model.replay, self._run.call_id, 0
        assert replay
        while True:
            self._history.withdraw()
            for fields in replay.next_course(thread).steps:
                self._history.propose(Step(**fields))
            try:
                reply = yield from self._client.ask(turn, choice, self._course(resent=False))
                if not replay.next_course(thread).resent:
                    return reply, self._client.measure()
            except StaleRecording as stale:
                raise self._overflow() or stale from None  # the recorded run never sent such a request
            except (ContextOverflow, BadRequest):
                if not replay.next_course(thread).resent:
                    raise
            yield Retry(turn, resends := resends + 1, 0, "the recorded run sent the request again")

    def _fit(self, turn: int, tokens: int, window: int) -> Generator[Event, None, None]:
        """Shrink a request that is near the window. Only a window that the user set holds it back."""
        failure = None
        if self._options.compact and tokens > FULL * window:
            may_summarise = tokens > 1.2 * self._summary_failed_at
            failure = yield from self._shrinker.shrink(
                window, turn, self._run.call_id, may_summarise=may_summarise
            )
        elif self._options.compact:  # it has too many files
            self._shrinker.clear(window)
        if overflow := self._overflow():
            raise failure or overflow
        if failure:
            self._summary_failed_at = self._tokens()
            yield Notice(turn, f"{failure.message}; going on without")

    def _overflow(self) -> ContextOverflow | None:
        """The error for a request that is over the window which the user set."""
        limit, tokens = self._options.context_window, self._tokens()
        if not limit or tokens <= limit:
            return None
        problem = f"the request has about {tokens:,} tokens, over the context window of {limit:,}"
        cause = f"{_FIXED_PART}; " * self._options.compact
        return ContextOverflow(problem, f"{cause}send less, or raise {option('context_window')}")

    def _shrink_to(self, window: int | None, turn: int) -> Generator[Event, None, bool]:
        """Whether the request is now clearly smaller than the one that did not fit."""
        if not window:
            return False
        tokens = self._tokens()
        failure = yield from self._shrinker.shrink(window, turn, self._run.call_id)
        is_smaller = self._tokens() < 0.9 * tokens
        if failure and not is_smaller:
            raise failure
        return is_smaller

    def _sorted(self, refusal: ContextOverflow | BadRequest, size: Size) -> _Misfit:
        """What a refusal says of the window."""
        if isinstance(refusal, BadRequest):
            tokens = self._capacity.tokens(size)
            if tokens <= max(self._capacity.largest_accepted, _SMALLEST_WINDOW):
                return _Misfit(tokens, None)
            expected = self._options.context_window or self._model.published.window or DEFAULT_WINDOW
            return _Misfit(tokens, self._capacity.window_under(tokens), refusal, 2 * tokens < expected)
        if self._options.compact:
            refusal.hint = f"{_FIXED_PART}; send less, offer fewer tools, or use a model with a larger window"
        self._capacity.calibrate(size, refusal.counted)
        tokens = self._capacity.tokens(size)
        return _Misfit(tokens, self._capacity.window_under(tokens, refusal.window))

    def _learn(self, misfit: _Misfit) -> None:
        """The smaller request has its reply. That may be chance, so a doubtful refusal has to come twice."""
        if misfit.window and (not misfit.is_doubtful or self._capacity.is_refused_again(misfit.tokens)):
            self._capacity.learnt = misfit.window
            self._history.learn_window(self._client.source, misfit.window)

    def _window(self, tokens: int) -> int:
        """The window for a request of that size. A short one is spared the look-up of the published one."""
        limit, learnt = self._options.context_window, self._capacity.learnt
        if not limit:
            learnt = learnt or self._history.windows.get(self._client.source)
            published = tokens > _SMALLEST_WINDOW and self._model.published.window
            limit = min(published or DEFAULT_WINDOW, DEFAULT_WINDOW)
        return min(limit, learnt or limit)

    def _tokens(self) -> int:
        return self._capacity.tokens(self._client.measure())

    @cached_property
    def _shrinker(self) -> "Shrinker":
        from toolrun.agent.context.shrinker import Shrinker
        from toolrun.agent.context.summary import Summariser

        writer = Summariser(self._model, self._client.adapter.toolbox, self._history, self._run)
        return Shrinker(self._client, self._capacity, self._history, writer)

    def _course(self, *, resent: bool) -> Course:
        if not (resent or self._history.proposed):
            return self._plain_course
        return Course(self._run.call_id, [step._asdict() for step in self._history.proposed], resent)

    def _confirm(self, turn: int, size: Size) -> list[ContextShrunk]:
        tokens, steps = self._capacity.tokens(size), self._history.proposed
        self._history.fullness = tokens, self._window(tokens)
        if not steps:
            return []
        events = [ContextShrunk(turn, step.kind, step.before, step.after, step.window) for step in steps]
        self._history.confirm()
        return events

    def _warn_of_truncation(self, turn: int, reply: Reply) -> Iterator[Event]:
        if not self._model.truncation_reported:
            self._model.truncation_reported = True
            yield Notice(
                turn,
                f"the server read {reply.usage.input_tokens:,} tokens of about {self._tokens():,}, "
                "so its context seems too small and the prompt was cut; raise its context length "
                "(for Ollama, OLLAMA_CONTEXT_LENGTH)",
            )
