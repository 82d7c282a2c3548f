"""Having the model summarise a conversation, in as many parts as its window needs."""

from collections.abc import Generator, Sequence

from toolrun.agent.history import History
from toolrun.core.errors import ContextOverflow, Incomplete
from toolrun.core.events import Event, Notice
from toolrun.core.generators import Returning
from toolrun.core.json_text import encoded_length
from toolrun.core.messages import Message
from toolrun.model.client import ModelClient
from toolrun.model.model import Model
from toolrun.model.transport import Course
from toolrun.model.wire.reader import Reply
from toolrun.tools.run_context import RunContext
from toolrun.tools.toolbox import Toolbox

_REQUEST = (
    "Summarise this conversation, so that it can go on from the summary alone. Keep what the user asked for, "
    "what was found, decided and changed, what failed, exact names and values, and what is still to do. "
    "Use at most {words} words.\n\n"
)
_SMALLEST_PART, _SMALLEST_RESULT = 2000, 120  # bytes
_CHARACTERS_PER_WORD = 8  # with a margin
_MOST_WORDS = 1500
_SHORT_SUMMARY = 4000  # bytes, as in a window of up to 8,000 tokens
_SMALLEST_LIMIT = 200  # tokens


class Summariser:
    """The writer of one conversation's summaries. What they cost is counted in `history`."""

    def __init__(self, model: Model, toolbox: Toolbox, history: History, run: RunContext) -> None:
        self._model, self._toolbox, self._history, self._run = model, toolbox.subset(()), history, run

    def summarise(
        self, messages: Sequence[Message], turn: int, thread: str, room: int, length: int
    ) -> Generator[Event, None, str]:
        """At most `length` bytes, from requests of about `room`. Raises ToolrunError."""
        transcript, summary = _transcript(messages, room * 4 // 5), ""
        request = _REQUEST.format(words=min(length // _CHARACTERS_PER_WORD, _MOST_WORDS))
        while transcript:
            so_far = f"A summary of the start:\n{summary}\n\nThe rest:\n" if summary else ""
            part = _start_of(transcript, room - encoded_length(request + so_far))
            try:
                reply = yield from self._ask(request + so_far + part, turn, thread, self._limit(length))
            except ContextOverflow:
                if (room := min(room, len(transcript)) // 2) < _SMALLEST_PART:
                    raise
                continue
            transcript, summary = transcript[len(part) :], _start_of(_text_of(reply), length)
        return summary

    def _limit(self, length: int) -> int | None:
        """In tokens. A small model may ramble on for minutes, and all but its start would be dropped."""
        settings = self._model.settings
        if length > _SHORT_SUMMARY or "thinking" in settings.extra_body:  # whose budget must fit in it
            return None
        return min(max(length // 3, _SMALLEST_LIMIT), settings.max_tokens or _SHORT_SUMMARY)

    def _ask(self, text: str, turn: int, thread: str, limit: int | None) -> Generator[Event, None, Reply]:
        scratch = History()
        scratch.add(Message("user", text, automatic=True))
        client = ModelClient(self._model, self._toolbox, scratch, self._run, system="", max_tokens=limit)
        events = Returning(client.ask(turn, "auto", Course(thread)))
        yield from (event for event in events if isinstance(event, Notice))  # its text is no answer
        self._history.spend((reply := events.value).usage)
        if limit and reply.ending == "token_limit" and not reply.answer.strip():  # it was still reasoning
            return (yield from self._ask(text, turn, thread, None))
        return reply


def _start_of(text: str, room: int) -> str:
    """As much as fits into that many bytes of a request, and in any case a little."""
    start = text[: max(room, _SMALLEST_RESULT)]
    while (size := encoded_length(start)) > room and len(start) > _SMALLEST_RESULT:
        start = start[: max(len(start) * room // size - 1, _SMALLEST_RESULT)]
    return start


def _text_of(reply: Reply) -> str:
    # What it wrote up to its limit is still a summary.
    if reply.ending == "refused" or not reply.answer.strip():
        raise Incomplete("the model refused to write it" if reply.ending == "refused" else "it was empty")
    return reply.answer.strip()


def _transcript(messages: Sequence[Message], room: int) -> str:
    """Long results and arguments lose their middles, so that one request holds it all if that can be."""
    long = sorted(len(text) for each in messages for text in _payloads(each))
    left, share = room - sum(len(each.text) + 60 * len(_payloads(each)) for each in messages), room
    for done, size in enumerate(long):
        if size > (share := left // (len(long) - done)):
            break
        left -= size
    return "\n\n".join(_transcribe(message, max(share, _SMALLEST_RESULT)) for message in messages)


def _payloads(message: Message) -> list[str]:
    return [*(call.arguments for call in message.calls), *(result.text for result in message.results)]


def _transcribe(message: Message, share: int) -> str:
    def short(text: str) -> str:
        return text if len(text) <= share else f"{text[: share * 2 // 3]} […] {text[-(share // 3) :]}"

    lines = [f"{message.role}: {message.text}"] if message.text else []
    lines += [f"{message.role} attached {attachment.name}" for attachment in message.attachments]
    lines += [
        f"assistant called {call.name} (id {call.id}): {short(call.arguments)}" for call in message.calls
    ]
    lines += [f"result ({result.status}): {short(result.text)}" for result in message.results]
    return "\n".join(lines)
