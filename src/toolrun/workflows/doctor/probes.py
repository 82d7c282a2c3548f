"""Finding out what a model really does with tools, by a few small requests with a harmless tool."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from toolrun.agent.options import RunOptions
from toolrun.config.settings import Settings
from toolrun.core.errors import BadRequest
from toolrun.core.features import Feature
from toolrun.core.secrets import Secrets
from toolrun.core.tool import HandlerSpec, Tool
from toolrun.handlers.dispatch import Handlers
from toolrun.model.model import Model
from toolrun.tools.run_context import RunContext
from toolrun.tools.toolbox import Toolbox
from toolrun.workflows.dry_run import DryRun, dry_run

_TEMPERATURE = "37"
_WEATHER = Tool(
    "get_weather",
    description="Get the current weather in a city.",
    parameters={"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    handler=HandlerSpec("shell", "", "", read_only=True),  # never run: a dry run answers for it
)
_QUESTION = "What is the weather in Lisbon?"


class Check(NamedTuple):
    name: str
    outcome: Literal["ok", "note", "fault"]  # a note is something that toolrun works around
    detail: str
    hint: str | None = None


class Prober:
    """The sender of the probes. `connect` gives a fresh model with the given settings."""

    def __init__(self, connect: Callable[[Settings], Model], secrets: Secrets, settings: Settings) -> None:
        self.native = settings.native  # as far as the probes bear it out
        self._connect, self._secrets = connect, secrets
        self._model = connect(settings)

    @property
    def needs_text(self) -> bool:
        """Whether the profile should have `tool_calls: text`."""
        return Feature.TEXT_CALLS in self._model.features

    def checks(self) -> Iterator[Check]:
        first = self._ask(_QUESTION, RunOptions(max_turns=3), to_the_end=True)
        yield from (Check("request", "note", notice) for notice in first.notices)
        if not self.needs_text and (in_text := self._better_in_text(first)):
            first = in_text
            yield Check("request", "note", "calls work when the tools are described in the system prompt")
        yield (calling := self._calling(first))
        if calling.outcome == "fault":
            return
        yield self._result_use(first)
        if self._model.settings.stream:
            streams = first.most_deltas > 1
            detail = (
                f"arrive in pieces ({first.most_deltas})"
                if streams
                else "arrive whole, so they cannot be shown live"
            )
            yield Check("arguments", "ok" if streams else "note", detail)
        yield self._parallel()
        yield self._forced_choice()
        if not self.needs_text:
            yield self._strict()

    def _better_in_text(self, first: DryRun) -> DryRun | None:
        """The first probe again with `tool_calls: text`, if the server made no call and that gets one."""
        is_parsed = any(not {"markup", "bare_call"} & set(call.mended) for call in first.calls)
        # Only a 400 can be a refusal of tools in words that toolrun does not know.
        if is_parsed or (first.unreachable and not isinstance(first.failure, BadRequest) and not first.text):
            return None
        model = self._connect(self._model.settings._replace(tool_calls="text"))
        again = self._ask(_QUESTION, RunOptions(max_turns=3), model, to_the_end=True)
        if not any(call.status == "ok" for call in again.calls):
            return None
        self._model = model
        return again

    def _ask(
        self, prompt: str, options: RunOptions, model: Model | None = None, to_the_end: bool = False
    ) -> DryRun:
        with Handlers(self._secrets) as handlers:
            toolbox = Toolbox([_WEATHER], handlers, self._secrets)
            result = f'{{"temperature": "{_TEMPERATURE} degrees"}}'
            model = model or self._model
            return dry_run(
                model, toolbox, prompt, options, RunContext(), to_the_end=to_the_end, result=result
            )

    def _calling(self, first: DryRun) -> Check:
        if any(call.status == "ok" for call in first.calls):
            return Check("tool calls", "ok", "the model called the tool")
        if first.calls:
            return Check("tool calls", "fault", f"the model's call was faulty: {first.calls[0].result}")
        if first.failure:
            return Check("request", "fault", first.failure.message, first.failure.hint)
        detail = f'the model ignored the tool, and answered "{" ".join(first.text.split())[:100]}"'
        return Check(
            "tool calls", "fault", detail, "choose a model that supports tools, or turn them on in the server"
        )

    def _result_use(self, first: DryRun) -> Check:
        if first.failure and first.unreachable:
            return Check("results", "fault", first.failure.message, first.failure.hint)
        if _TEMPERATURE in first.text:
            return Check("results", "ok", "the answer used the tool's result")
        return Check("results", "note", "the result was accepted, but the answer did not repeat it")

    def _parallel(self) -> Check:
        both = self._ask("What is the weather in Lisbon and in Oslo? Look both up at once.", RunOptions())
        if both.failure:
            return Check("parallel calls", "note", both.failure.message)
        if len(both.calls) > 1:
            return Check("parallel calls", "ok", f"{len(both.calls)} calls in one reply")
        return Check("parallel calls", "note", "the model did not make two calls in one reply")

    def _forced_choice(self) -> Check:
        forced = self._ask("Say hello.", RunOptions(choice=_WEATHER.name))
        if self.needs_text:
            return Check("forced choice", "note", "toolrun words it as an instruction")
        if Feature.TOOL_CHOICE not in self._model.features:
            return Check("forced choice", "note", "refused, so toolrun words it as an instruction")
        if forced.calls:
            return Check("forced choice", "ok", "honoured")
        reason = forced.failure.message if forced.failure and forced.unreachable else "ignored"
        return Check(
            "forced choice", "note", f"{reason}; a run that requires a call may end with exit code 4"
        )

    def _strict(self) -> Check:
        model = self._connect(self._model.settings._replace(native=self.native | {Feature.STRICT}))
        strict = self._ask(_QUESTION, RunOptions(), model)
        if Feature.STRICT in model.features and not strict.failure:
            self.native |= {Feature.STRICT}
            return Check("strict", "ok", "accepted; toolrun checks arguments itself either way")
        self.native -= {Feature.STRICT}
        return Check("strict", "note", "refused, so schemas go as written")
