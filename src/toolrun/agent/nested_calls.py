"""The calls that ran inside an agent or a script, for the model that called it and got no answer."""

from toolrun.core.messages import RAN, JsonObject, Result

_LISTED, _SHOWN_ARGUMENTS = 50, 200


class NestedCalls:
    """A digest of the `nested_call` and `nested_result` records of the calls that are still open."""

    def __init__(self) -> None:
        self._calls: dict[str, JsonObject] = {}  # by id

    def note(self, record: JsonObject) -> None:
        if record["type"] == "nested_call":
            outer = self._calls.get(record["parent"])
            self._calls[record["id"]] = {
                "root": outer["root"] if outer else record["parent"],
                "text": f"{record['name']} {record['arguments'][:_SHOWN_ARGUMENTS]}",
                "has_effects": record["has_effects"],
                "status": "interrupted",
            }
        elif call := self._calls.get(record["call_id"]):
            call["status"] = record["status"]

    def told_in(self, result: Result) -> Result:
        """An outer call's result, with what the model must know so as not to do it again."""
        own = self.forget(result.call_id)
        is_cut_off = result.status == "interrupted"
        ran = [call for call in own if call["status"] in RAN and (is_cut_off or call["has_effects"])]
        held = [call for call in own if call["status"] == "held"]
        if not (result.is_error and (ran or held)):
            return result
        shown = sorted(ran, key=lambda call: call["has_effects"])[-_LISTED:] if len(ran) > _LISTED else ran
        lines = [f"- {call['text']}: {call['status']}" for call in shown]
        lines += [f"- and {len(ran) - len(shown):,} others"] * (len(ran) > len(shown))
        lines += [f"- {call['text']}: not run, because it needed approval" for call in held]
        return result._replace(text="\n".join([result.text.rstrip(), "The calls that it made:", *lines]))

    def forget(self, root: str) -> list[JsonObject]:
        return [self._calls.pop(name) for name, call in list(self._calls.items()) if call["root"] == root]
