"""What to tell the user about a request that has failed for good."""

import re

from toolrun.config.settings import Settings
from toolrun.core import urls
from toolrun.core.errors import BadRequest, ContextOverflow, EndpointError, ToolrunError
from toolrun.core.spelling import option
from toolrun.model.request import RequestBody
from toolrun.model.transport.failures import MAX_WAIT, Failure


def explain(failure: Failure, attempts: int, body: RequestBody, key_hint: str) -> ToolrunError:
    message = f"POST {urls.shown(body.settings.url)} {failure.what}"
    if attempts > 1:
        message += f" ({attempts} attempts)"
    if failure.overflow:
        hint = "the conversation does not fit the model's context; send less, or lower the tools' max_output"
        window = _named_window(failure.server_message)
        return ContextOverflow(message, hint, window, window and _named_count(failure.server_message, window))
    kind = (
        BadRequest
        if failure.status == 400 and not (failure.hint or failure.is_about_the_reply)
        else EndpointError
    )
    return kind(message, failure.hint or _hint(failure, body, key_hint))


def _named_window(complaint: str) -> int | None:
    """Among the numbers in an overflow error, a window is the round one that does not count a reply."""
    numbers = re.findall(r"(?<![\w.-])\d{4,8}(?![\w-]| in the completion| > )", complaint.replace(",", ""))
    return max((each for each in map(int, numbers) if not (each % 1000 and each % 256)), default=None)


def _named_count(complaint: str, window: int) -> int | None:
    """The request's own tokens, unless the room for a reply may be counted in."""
    if re.search("completion|output|max_(new_)?tokens", complaint):
        return None
    numbers = map(int, re.findall(r"(?<![\w.-])\d{4,8}(?= tokens)", complaint.replace(",", "")))
    return min((each for each in numbers if each > window), default=None)


def _hint(failure: Failure, body: RequestBody, key_hint: str) -> str | None:
    if failure.retryable and (failure.retry_after or 0) > MAX_WAIT:
        return f"the server asks for a wait of {failure.retry_after:.0f} s; try again after that"
    if failure.status in (401, 403):
        return key_hint or None
    if failure.status in (404, 405):
        return _not_found(failure.server_message, body.settings)
    if "reasoning_effort" in failure.server_message and body.settings.api == "chat":
        return f"such models combine tools and reasoning only on {option('api', 'responses')}"
    return _blame_tool(failure.server_message, body) if failure.status in (400, 422) else None


def _not_found(complaint: str, settings: Settings) -> str:
    if "/v1" in settings.url or "model" in complaint.lower():
        return f'check the base URL, the model "{settings.model}" and {option("api", settings.api)}'
    base = urls.shown(settings.base_url.partition("?")[0].rstrip("/"))
    return f"the base URL may lack its /v1; try {base}/v1"


def _blame_tool(complaint: str, body: RequestBody) -> str | None:
    """Servers name the tool that they refuse, or give its position in the list."""
    names = re.findall(r"['\"`]([\w-]+)['\"`]", complaint)
    position = re.search(
        r"(?:function_declarations|tools(?!\[0\]\.function_decl))\W{1,2}(\d{1,9})", complaint
    )
    if position and int(position[1]) < len(body.tools):
        sent = body.tools[int(position[1])]
        fields = sent.get("function") or sent.get("custom") or sent
        names.insert(0, fields.get("name") or fields.get("server_label") or fields["type"])
    for name in names:
        named = body.adapter.tool_name("", name) or name
        for tool in body.adapter.toolbox.tools.values():
            if named in (tool.name, tool.short_name, tool.namespace and tool.namespace.name):
                return f"{tool.name} is defined in {tool.location}; `toolrun validate` may say what is wrong"
    return None
