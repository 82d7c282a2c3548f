"""Asking for a reply with a request that fits: before the window is reached, and after a refusal."""

from collections.abc import Generator, Iterator

from toolrun.agent.context.shrinker import FULL, MOST_FILE_BYTES, Shrinker
from toolrun.agent.context.steps import Step
from toolrun.agent.context.summary import Summariser
from toolrun.agent.context.truncation import TruncationWatch
from toolrun.agent.history import History
from toolrun.agent.options import RunOptions
from toolrun.core.errors import (
    BadRequest,
    BudgetSpent,
    ContextOverflow,
    EndpointError,
    Incomplete,
    ToolrunError,
    UsageError,
)
from toolrun.core.events import ContextShrunk, Event, Notice, Retry
from toolrun.core.spelling import option
from toolrun.model.client import ModelClient
from toolrun.model.model import Model
from toolrun.model.transport import Course
from toolrun.model.wire.reader import Reply
from toolrun.tools.run import RunContext

# Tokens. A model that can read more is still worse at it, and each turn pays for all of it.
DEFAULT_WINDOW = 200_000
_SMALLEST_WINDOW = 2048
_MOST_RESENDS = 6
_SUMMARY_THREAD = "#summary"
_FIXED_PART = "the system prompt, the tools and the latest prompt cannot be made smaller"


class ContextKeeper:
    """The guard of one prompt's requests. A step is kept only once the smaller request has its reply."""

    def __init__(
        self, model: Model, client: ModelClient, history: History, options: RunOptions, run: RunContext
    ) -> None:
        self._model, self._capacity, self._client = model, model.capacity, client
        self._history, self._options, self._thread = history, options, run.call_id
        self._denials = run.denials
        writer = Summariser(model, client.adapter.toolbox, history, run)
        self._shrinker = Shrinker(client, model.capacity, history, writer)
        self._watch = TruncationWatch(history)
        self._on_trial: int | None = None  # the window that the request under way is to prove
        self._summary_failed_at = 0  # tokens

    def window(self) -> int:
        limit, learnt = self._options.context_window, self._on_trial or self._capacity.learnt
        if not limit:
            learnt = learnt or self._history.windows.get(self._client.source)
            if self._shrinker.tokens() > _SMALLEST_WINDOW:  # which spares a short run the look-up
                limit = min(self._model.published.window or DEFAULT_WINDOW, DEFAULT_WINDOW)
        return min(filter(None, [limit or DEFAULT_WINDOW, learnt]))

    def ask(self, turn: int, choice: str) -> Generator[Event, None, Reply]:
        """As `ModelClient.ask`."""
        try:
            replaying = self._model.replay
            reply = yield from (self._ask_as_recorded if replaying else self._ask_fitting)(turn, choice)
            if self._on_trial:
                self._capacity.learnt = self._on_trial
                self._history.learn_window(self._client.source, self._on_trial)
            yield from self._confirm(turn)
            return reply
        finally:
            self._on_trial = None
            self._history.withdraw()

    def summarise(self) -> Iterator[Event]:
        """Summarise now, whatever the size."""
        if not any(message.role == "assistant" for message in self._history.messages):
            raise UsageError("there is nothing to summarise yet")
        yield from self._shrinker.summarise(self._history.messages, self.window(), 0, self._thread)
        yield from self._confirm(0)

    def _ask_fitting(self, turn: int, choice: str) -> Generator[Event, None, Reply]:
        yield from self._fit(turn)
        first_refusal: ToolrunError | None = None
        for resends in range(_MOST_RESENDS + 1):
            size, may_resend = self._client.measure(), resends < _MOST_RESENDS
            try:
                reply = yield from self._client.ask(turn, choice, self._course(resent=resends > 0))
            except (ContextOverflow, BadRequest) as refusal:
                if isinstance(first_refusal, BadRequest):  # it had one try, so size was not the trouble
                    raise first_refusal from None
                if not resends and self._may_be_passing(refusal):
                    yield Retry(turn, 1, 0, "the request was refused")
                    continue
                first_refusal = first_refusal or refusal
                self._capacity.calibrate(
                    size, refusal.counted if isinstance(refusal, ContextOverflow) else None
                )
                if not (may_resend and (yield from self._shrink_to(self._window_after(refusal), turn))):
                    raise self._explained(refusal) from None
                yield Retry(turn, resends + 1, 0, "the request was too large")
                continue
            was_cut = self._watch.is_cut(reply)
            if not (was_cut or reply.ending == "context_limit"):
                self._capacity.accepted(size, None if reply.builtins else reply.usage.input_tokens)
                return reply
            window = max(self._watch.highest, _SMALLEST_WINDOW) if was_cut else self._capacity.tokens(size)
            may_resend &= not self._history.ends_with_remote_approval
            if not (may_resend and (yield from self._shrink_to(window, turn))):
                break
            self._history.spend(reply.usage)
            yield Retry(turn, resends + 1, 0, "the server had no room for all of the request")
        self._on_trial = None
        yield from self._warn_of_truncation(turn, reply) if was_cut else ()
        return reply

    def _ask_as_recorded(self, turn: int, choice: str) -> Generator[Event, None, Reply]:
        """A replay takes the recorded run's steps, and decides nothing by itself."""
        replay, resends = self._model.replay, 0
        assert replay
        while True:
            self._history.withdraw()
            for fields in replay.next_course(self._thread).steps:
                self._history.propose(Step(**fields))
            try:
                reply = yield from self._client.ask(turn, choice, self._course(resent=False))
                if not replay.next_course(self._thread).resent:
                    return reply
            except (ContextOverflow, BadRequest):
                if not replay.next_course(self._thread).resent:
                    raise
            yield Retry(turn, resends := resends + 1, 0, "the request was too large")

    def _fit(self, turn: int) -> Generator[Event, None, None]:
        """Shrink a request that is near the window. Only a window that the user set holds it back."""
        window, tokens = self.window(), self._shrinker.tokens()
        failure = None
        if self._options.compact and tokens > FULL * window:
            failure = yield from self._shrink(
                window, turn, may_summarise=tokens > 1.2 * self._summary_failed_at
            )
        elif self._options.compact and self._client.measure().file_bytes > MOST_FILE_BYTES:
            self._shrinker.clear(window)
        limit, tokens = self._options.context_window, self._shrinker.tokens()
        if limit and tokens > limit:
            problem = f"the request has about {tokens:,} tokens, over the context window of {limit:,}"
            cause = f"{_FIXED_PART}; " * self._options.compact
            raise failure or ContextOverflow(
                problem, f"{cause}send less, or raise {option('context_window')}"
            )
        if failure:
            self._summary_failed_at = tokens
            yield Notice(turn, f"{failure.message}; going on without")

    def _shrink(
        self, window: int, turn: int, *, may_summarise: bool = True
    ) -> Generator[Event, None, ToolrunError | None]:
        """Propose all the steps that are called for. Returns what kept a summary from being made."""
        whole, failure = self._history.messages, None
        self._shrinker.clear(window)
        if (may_summarise or self._shrinker.tokens() > window) and self._shrinker.needs_summary(window):
            try:
                yield from self._shrinker.summarise(whole, window, turn, self._thread + _SUMMARY_THREAD)
            except BudgetSpent:
                raise
            except (EndpointError, Incomplete) as error:
                failure = type(error)(f"the conversation needs a summary, which failed: {error}", error.hint)
        if not failure or self._shrinker.tokens() > window:
            self._shrinker.cut(window)
        return failure

    def _shrink_to(self, window: int | None, turn: int) -> Generator[Event, None, bool]:
        """Whether the request is now clearly smaller than the one that did not fit."""
        tokens = self._shrinker.tokens()
        if not (self._options.compact and window):
            return False
        self._on_trial = window
        failure = yield from self._shrink(window, turn)
        is_smaller = self._shrinker.tokens() < 0.9 * tokens
        if failure and not is_smaller:
            raise failure
        return is_smaller

    def _window_after(self, refusal: ToolrunError) -> int | None:
        """The best guess at the window. None if size is unlikely to have been the trouble."""
        refused, accepted = self._shrinker.tokens(), self._capacity.largest_accepted
        if not isinstance(refusal, ContextOverflow):
            if refused <= max(accepted, _SMALLEST_WINDOW):
                return None
        elif refusal.window and accepted * FULL <= refusal.window <= refused:
            return refusal.window
        return (refused + accepted) // 2 if accepted < refused else refused * 3 // 4

    def _may_be_passing(self, refusal: ToolrunError) -> bool:
        """Whether a refusal would be taken for an overflow, though the model is said to read far more."""
        if not (isinstance(refusal, BadRequest) and self._options.compact and self._window_after(refusal)):
            return False
        return 2 * self._shrinker.tokens() < (
            self._options.context_window or self._model.published.window or 0
        )

    def _explained(self, refusal: ToolrunError) -> ToolrunError:
        if isinstance(refusal, ContextOverflow) and self._options.compact:
            refusal.hint = f"{_FIXED_PART}; send less, offer fewer tools, or use a model with a larger window"
        return refusal

    def _course(self, *, resent: bool) -> Course:
        denials = [(each, text) for each in list(self._denials) if (text := self._denials.pop(each, None))]
        return Course(self._thread, [step._asdict() for step in self._history.proposed], resent, denials)

    def _confirm(self, turn: int) -> Iterator[Event]:
        steps = list(self._history.proposed)
        self._history.confirm()
        self._history.fullness = self._shrinker.tokens(), self.window()
        return (ContextShrunk(turn, step.kind, step.before, step.after, step.window) for step in steps)

    def _warn_of_truncation(self, turn: int, reply: Reply) -> Iterator[Event]:
        if not self._model.truncation_reported:
            self._model.truncation_reported = True
            yield Notice(
                turn,
                f"the server read {reply.usage.input_tokens:,} tokens of about {self._shrinker.tokens():,}, "
                "so its context seems too small and the prompt was cut; raise its context length "
                "(for Ollama, OLLAMA_CONTEXT_LENGTH)",
            )
