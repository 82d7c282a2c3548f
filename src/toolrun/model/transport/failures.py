"""What went wrong with a request, and whether sending it again could help."""

import re
from collections.abc import Mapping
from typing import Any

from toolrun.core.spelling import option
from toolrun.model.transport.waits import asked_wait, backoff
from toolrun.model.wire.framing import parse
from toolrun.model.wire.lenient import key, mapping, objects, string

MAX_WAIT = 120  # seconds; a server that asks for more will not be back within a run
_MAX_QUOTE = 600
# An error inside a 200 has no status of its own, so one is read from its type or code.
_STATUS_BY_WORDS = {
    429: "rate_limit|too_many_requests|slow_down|ramp_limit|resource_exhausted",
    500: "overloaded|api_error|server_error|timeout|unavailable|internal",
    401: "authentication|invalid_api_key",
    402: "billing",
    403: "permission",
    400: "invalid|bad_?request|^ *image_|unsupported",
}
_OUT_OF_CREDIT = (
    "insufficient_quota|credit_balance_exhausted|usage_limit_exceeded|spend_limit_(exceeded|reached)"
)
# In an error's type or code. A blocked image is left to the adaptations, since the rest may be welcome.
_POLICY_BLOCK = "^(?!.*image).*(policy|content_filter|moderation|safety|guardrail)"
_BAD_SAMPLE = "(tool_use|tool_call|validate|parse)_failed|malformed_(function|tool)"
_OVERFLOW = (
    "context_length_exceeded|maximum context length|exceeds? (the )?(available )?context (window|limit|size)"
    "|prompt (is )?too long|contextwindowexceeded|exceed_context_size|exceeds the maximum number of tokens"
    "|input is too long|maximum prompt length|exceeded model token limit|token count of \\d+ exceeds"
    "|longer than the model's context|too long to fit|greater than the context length"
)


class Failure(Exception):
    """One attempt failed. `what` completes a sentence that starts with the request."""

    def __init__(self, what: str, hint: str | None = None, *, retryable: bool = False) -> None:
        super().__init__(what)
        self.what, self.hint, self.retryable = what, hint, retryable
        self.status = 0
        self.server_message = ""  # the server's own words, with the field that it blames
        self.overflow = False
        self.retry_after: float | None = None
        self.is_about_the_reply = False  # so no change to the request's form can help

    def wait(self, retry: int) -> float:
        """The seconds to let pass before this retry, counted from 1."""
        return backoff(retry, self.status == 429) if self.retry_after is None else self.retry_after


def from_response(status: int, headers: Mapping[str, str], body: bytes) -> Failure:
    try:
        payload = parse(body)
    except ValueError:
        payload = _visible_text(body.decode(errors="replace"))
    return from_payload(payload, headers, status)


def from_payload(payload: Any, headers: Mapping[str, str], http_status: int = 200) -> Failure:
    payload = next(iter(objects(payload)), payload)  # Gemini wraps its error in a list
    error = mapping(mapping(payload).get("error")) or mapping(payload)
    kinds = [key(error.get(name)) for name in ("type", "code", "status")]
    labels = " ".join([*kinds, string(mapping(error.get("details")).get("error_code"))]).lower()
    message = _message(payload)
    in_body = 200 <= http_status < 300
    status = _status_in(labels, message.lower()) if in_body else http_status
    heading = "reported an error" if in_body else f"returned {_status_line(status)}"
    quoted = _shortened(message) or " ".join(labels.split())
    request_id = headers.get("x-request-id") or headers.get("request-id")

    failure = Failure(
        heading + (f": {quoted}" if quoted else "") + (f" (request {request_id})" if request_id else "")
    )
    if status == 413 and re.search(r"rate_limit|per minute", f"{labels} {message.lower()}"):
        status = 429  # a limit on tokens a minute says nothing of the window
    failure.status, failure.server_message = status, f"{string(error.get('param'))} {message}"
    failure.overflow = status == 413 or (
        status != 429 and bool(re.search(_OVERFLOW, f"{labels} {message.lower()}"))
    )
    failure.retry_after = asked_wait(headers, error, message)
    if status == 402 or re.search(_OUT_OF_CREDIT, labels):
        failure.hint = "the account has no credit or quota left, so waiting will not help"
    elif status != 429 and re.search(_POLICY_BLOCK, labels):
        failure.hint = "the provider's policy blocked this, so toolrun does not send it again"
        failure.is_about_the_reply, failure.overflow = True, False
    elif re.search(_BAD_SAMPLE, labels) or "failed_generation" in error:
        failure.is_about_the_reply, failure.retryable, failure.overflow = True, True, False
    elif not failure.overflow:
        advice = "" if in_body else headers.get("x-should-retry")
        failure.retryable = advice == "true" or (
            advice != "false" and (status in (408, 409, 429) or status >= 500)
        )
    return failure


def _shortened(text: str) -> str:
    """Cut between words: half of a key would escape its mask."""
    return text if len(text) <= _MAX_QUOTE else text[:_MAX_QUOTE].rpartition(" ")[0] + " …"


def _message(error: Any, depth: int = 0) -> str:
    """The words in any of the shapes that errors come in."""
    if isinstance(error, str) or depth > 5:
        return " ".join(string(error).split())
    if isinstance(error, list):
        return "; ".join(filter(None, (_message(item, depth + 1) for item in error[:10])))
    error = mapping(error)
    if "msg" in error:  # a validation error, whose `input` would repeat the whole request
        place = error.get("loc")
        where = ".".join(map(key, place)) if isinstance(place, list) else ""
        return ": ".join(filter(None, [where, string(error["msg"])]))
    nested = (_message(error[name], depth + 1) for name in ("error", "message", "detail") if name in error)
    words = next(filter(None, nested), "")
    upstream = _message(mapping(error.get("metadata")).get("raw") or "")  # OpenRouter
    return f"{words}: {upstream}" if upstream else words


def _status_in(labels: str, message: str) -> int:
    if number := re.search(r"\b[45]\d\d\b", labels):
        return int(number[0])
    for text in (labels, message.replace(" ", "_")):
        for status, words in _STATUS_BY_WORDS.items():
            if re.search(words, text):
                return status
    return 0


def _status_line(status: int) -> str:
    from http.client import responses

    return f"{status} {responses.get(status, '')}".strip()


def _visible_text(page: str) -> str:
    return re.sub(r"(?is)<(script|style)\b.*?(</\1>|$)|<[^<>]*>", " ", page[:20_000])


def not_a_reply(body: bytes) -> Failure:
    words = _shortened(" ".join(_visible_text(body.decode(errors="replace")).split()))
    kind = "an HTML page" if body.lstrip().startswith(b"<") else "text that is no reply"
    return Failure(
        f"was answered with {kind}: {words}", "is the base URL right, and is a proxy or a login in the way?"
    )


def unexpected_json(payload: Any, headers: Mapping[str, str]) -> Failure:
    if _message(payload):
        return from_payload(payload, headers)
    return Failure(
        f"was answered with JSON that holds no reply: {_shortened(str(payload))}",
        f"is {option('api')} right?",
    )
