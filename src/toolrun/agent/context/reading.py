"""Leaving a pointer to a result that was cut, and following one."""

from toolrun.agent.context.marks import pointer
from toolrun.agent.history import History
from toolrun.core.limits import MAX_KEPT_BYTES, MB
from toolrun.core.messages import JsonObject, Reason, Result
from toolrun.tools.read_result import excerpt


def keep_whole(result: Result, history: History, reader: str) -> Result:
    """Keep all that a cut result's handler gave, and tell the model where it is."""
    if not (whole := result.whole):
        return result
    history.kept.put(result.call_id, whole)
    extent = "all of it" if whole.is_whole else f"its first {MAX_KEPT_BYTES // MB} MB"
    heading, _, rest = result.text.partition("\n")
    text = f"{heading}\n[{pointer(reader, result.call_id)} has {extent}.]\n{rest}"
    return result._replace(text=text, whole=None, loaded=(*result.loaded, reader))


def read_result(history: History, room: int, arguments: JsonObject) -> Result:
    key = arguments["id"]
    if key in history.kept:
        is_opening = arguments.get("first_line", 1) == 1 and not arguments.get("pattern")
        files = history.kept.files(key) if is_opening else ()
        return Result("", "ok", excerpt(history.kept.chunks(key), arguments, room), files)
    shown = (result for message in history.messages for result in message.results)
    if text := next((result.text for result in shown if result.call_id == key), None):
        if pointer("", key) not in text:
            return Result("", "ok", excerpt([text.encode(errors="replace")], arguments, room))
        cause = "that result is no longer kept"
    else:
        cause = "nothing is kept under that id; give the id exactly as the note has it"
    return Result("", "error", f"{cause[0].upper()}{cause[1:]}.", reason=Reason.FAILED, cause=cause)
