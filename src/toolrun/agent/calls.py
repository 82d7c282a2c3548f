"""From a model's call to a checked one. A server may ignore the tool list and the tool choice."""

from collections.abc import Callable

from toolrun.agent.context.marks import holds_stub
from toolrun.agent.context.reading import keep_whole
from toolrun.agent.history import History
from toolrun.agent.repeats import Repeats
from toolrun.core.callees import patterns_of
from toolrun.core.errors import did_you_mean
from toolrun.core.messages import Call, JsonObject, Reason, Result
from toolrun.core.names import MODES
from toolrun.core.tool import Tool
from toolrun.model.client import ModelClient
from toolrun.tools.executor import CheckedCall, Executor
from toolrun.tools.toolbox import Refused

_LISTED_TOOLS = 30
_GARBLED = "it is incomplete, or is not written in the form that a call must have"

Reading = Callable[[JsonObject], Result]  # what `read_result` does in this conversation


class CallChecker:
    """The checks of a reply's calls that depend on what the model was offered. The executor has the rest."""

    def __init__(
        self,
        executor: Executor,
        client: ModelClient,
        history: History,
        choice: str,
        read: Reading,
        repeats: Repeats,
    ) -> None:
        self._executor, self._client, self._history, self._choice = executor, client, history, choice
        self._read, self._repeats = read, repeats

    def check(self, call: Call) -> CheckedCall | Result:
        """The checked call, or the result that says why it will not run."""
        if recorded := self._client.recorded_refusal(call.id):
            return recorded
        try:
            tool = self._offered_tool(call)
            strict_nulls = not call.remote and self._client.adapter.sends_nulls(tool)
            return self._executor.check(call, tool, strict_nulls)
        except Refused as refusal:
            return self._executor.refused(call, _with_advice(refusal))

    def may_start_early(self, name: str, text: str) -> bool:
        """Whether a call may run on these arguments while its reply still streams."""
        tool = self._client.adapter.find(name)
        if not (tool and tool.handler and tool.handler.read_only and not tool.handler.confirm):
            return False
        if patterns_of(tool) is not None:  # an agent or a script is never started twice
            return False
        # With interleaved calls, these two may be only the start of the arguments.
        return not (text.strip() in ("", "{}") and tool.parameters.get("properties"))

    def completed(self, call: Call, result: Result) -> Result:
        """A result as the conversation is to hold it."""
        adapter = self._client.adapter
        # A deferred tool that is called without a search joins the list too.
        loaded = result.loaded or ((call.name,) if adapter.awaits_search(call.name) else ())
        result = keep_whole(
            result._replace(call_id=call.id, loaded=loaded), self._history, adapter.reader.name
        )
        if (answered := self._history.with_result(result)) and (advice := self._repeats.note(answered)):
            return result._replace(text=f"{result.text.rstrip()}\n\n{advice}")
        return result

    def _offered_tool(self, call: Call) -> Tool:
        adapter, tools = self._client.adapter, self._executor.toolbox.tools
        if call.remote and not self._client.wrote(self._history.messages[-1]):
            raise Refused(Reason.NOT_ALLOWED, "the model that asked for it is no longer the one in use.")
        if call.garbled and not call.name:
            raise Refused(Reason.BAD_ARGUMENTS, _GARBLED)
        if not (tool := tools.get(call.name.partition(".")[0]) if call.remote else adapter.find(call.name)):
            names = [spec.name for spec in adapter.specs(self._history.loaded) if not spec.builtin]
            listed = f". The tools are: {', '.join(names[:_LISTED_TOOLS])}." if names else "."
            raise Refused(
                Reason.UNKNOWN_TOOL, f"there is no such tool{did_you_mean(call.name, names) or listed}"
            )
        if self._choice == "none":
            raise Refused(Reason.NOT_ALLOWED, "no tool may be called for this prompt. Answer without one.")
        if self._choice not in (*MODES, tool.name):
            required = adapter.address(tools[self._choice])[1]
            raise Refused(Reason.NOT_ALLOWED, f"only {required} may be called now.")
        if call.garbled:
            raise Refused(Reason.BAD_ARGUMENTS, _GARBLED)
        if holds_stub(call.arguments, self._history.call_ids):
            raise Refused(Reason.BAD_ARGUMENTS, "it holds a note about cleared text in place of a value")
        return tool._replace(function=self._read) if tool is adapter.reader else tool


def _with_advice(refusal: Refused) -> Refused:
    if refusal.reason is not Reason.BAD_ARGUMENTS:
        return refusal
    sentence = str(refusal) if str(refusal).endswith("?") else f"{refusal}."
    return Refused(refusal.reason, f"{sentence} Call it again with that fixed.")
