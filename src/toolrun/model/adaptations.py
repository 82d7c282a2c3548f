"""What to change when a server refuses something that toolrun itself put into a request.

A row applies if the server's words match and switching its feature changes the request. Each
feature is switched at most once, which bounds the resending, and stays so for the rest of the run.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from toolrun.core.features import Feature
from toolrun.model.transport.failures import Failure
from toolrun.schema.walk import UNPORTABLE_KEYWORDS


class Adaptation(NamedTuple):
    feature: Feature
    complaint: str  # a regular expression
    remedy: str  # completes "so toolrun now ..."
    reversible: bool = False  # may be switched on, as well as off


def _field(name: str) -> str:
    """A field's name where that is also an everyday word."""
    return rf"^ ?{name}\b|['\"`.]{name}\b|\b{name}[:'\"`]|(parameter|field|argument|supplied)\W+{name}\b"


_OWN_LIMITS = r"\b(64,?000|16,?384)\b"
_TOKEN_LIMIT = f"max(imum)?[ _](output[ _]|new[ _])?tokens|{_OWN_LIMITS}"
_TOOLS = r"(tools|tool[ -](use|call(s|ing))|function[ -]call(s|ing))"
# A refusal of tools as such, and not of one tool, one kind of tool or one way to use them.
_NO_TOOLS = (
    rf"(not|n't) support {_TOOLS}\W*($|[.,(]|in streaming)|no endpoints found that support tool use"
    rf"|(^|[.:'\"`])\s*{_TOOLS}['\"`]? (param(eter)? )?"
    r"(is|are) (currently )?(not (supported|enabled|available)|unsupported)"
    r"|(unsupported|unknown|unrecognized|unexpected) [a-z ]*(parameter|argument|field|supplied)s?"
    r"\W+tools(?![\w.\[])"
    r"|(^|[ .])tools: extra (inputs|fields)|requires --(jinja|enable-auto-tool-choice|tool-call-parser)"
)

# Where two rows can match one complaint, the milder change comes first.
ADAPTATIONS = (
    Adaptation(
        Feature.TEXT_CALLS,
        _NO_TOOLS,
        "describes the tools in the system prompt, and reads calls from the text",
        reversible=True,
    ),
    Adaptation(
        Feature.TOOL_LIMIT,
        r"\b(tools|functions)\b(?![.\[]\d).{0,60}(too long|maximum|at most|limit|exceed)"
        r"|(too many|maximum|at most|more than|limit).{0,30}\b(tools|functions)\b",
        "defers some of the tools, and lets the model search for them",
        reversible=True,
    ),
    Adaptation(
        Feature.FILLED_REASONING,
        "reasoning_(content|text).*(passed back|missing|required)|missing.{0,20}reasoning_(content|text)",
        "sends blank reasoning with the replies that have none",
        reversible=True,
    ),
    Adaptation(Feature.BLOCK_BINDING, r"block_binding\W*(:|extra|is not)", "leaves out block_binding"),
    Adaptation(
        Feature.VISIBLE_THINKING,
        r"reasoning\W+summar|['\"`]reasoning['\"`]|adaptive|^ ?thinking[.:]|thinking (may not be|is) enabled",
        "does not ask to see the model's thinking",
    ),
    Adaptation(Feature.INPUT_EXAMPLES, "input_examples", "puts the examples into the tools' descriptions"),
    Adaptation(
        Feature.STREAM_OPTIONS,
        "stream_options|include_usage",
        "leaves out stream_options; usage may be unknown",
    ),
    Adaptation(Feature.EAGER_INPUT_STREAMING, "eager_input_streaming", "leaves out eager_input_streaming"),
    Adaptation(Feature.PROMPT_CACHE_KEY, "prompt_cache_key", "leaves out prompt_cache_key"),
    Adaptation(Feature.CACHE_CONTROL, "cache_control", "leaves out cache_control"),
    Adaptation(
        Feature.INCLUDE,
        _field("include") + "|encrypted.content is not",
        "does not ask for encrypted reasoning",
    ),
    Adaptation(
        Feature.STORE, _field("store"), "leaves out store: false, and the endpoint may keep the conversation"
    ),
    Adaptation(Feature.HUGE_MAX_TOKENS, _TOKEN_LIMIT, "asks for at most 16384 tokens a reply"),
    Adaptation(Feature.LARGE_MAX_TOKENS, _TOKEN_LIMIT, "asks for at most 4096 tokens a reply"),
    Adaptation(
        Feature.MAX_COMPLETION_TOKENS,
        "max_(completion_)?tokens(?! is too large).*(support|permit|allow|instead)"
        "|(unsupported|unknown|unrecognized|extra|unexpected).*max_(completion_)?tokens",
        "sends the token limit under its other name",
        reversible=True,
    ),
    Adaptation(
        Feature.OUTPUT_SCHEMA,
        r"response_format|output_config|text\.format|json_schema",
        "only describes the output schema, and checks the answer itself",
    ),
    Adaptation(Feature.ALLOWED_TOOLS, "allowed_tools|tool_choice", "filters the tool list itself"),
    Adaptation(
        Feature.PARALLEL_SWITCH,
        "parallel_tool_(calls|use)",
        "runs calls one at a time without asking the model to",
    ),
    Adaptation(
        Feature.TOOL_CHOICE, "tool.choice", "words the tool choice as an instruction, and enforces it itself"
    ),
    Adaptation(
        Feature.TOOL_SEARCH, "tool.(search|reference)|defer_loading", "searches the deferred tools itself"
    ),
    Adaptation(Feature.NAMESPACES, "namespace|reserved|conflicts with", "sends namespaces as flat names"),
    Adaptation(
        Feature.STRICT,
        r"\bstrict\b|invalid schema for function|compiled grammar|too many (optional )?parameters",
        "sends schemas as written, and checks arguments itself",
    ),
    Adaptation(
        Feature.STRICT_FLAG, r"\bstrict\b|compiled grammar", "leaves out strict, and checks arguments itself"
    ),
    Adaptation(
        Feature.CUSTOM_TOOLS,
        r"custom(?!\.\w)|tool type|tools\W+\d+\W+(type|function)\b|grammar",
        "sends custom tools as functions, and checks their grammars itself",
    ),
    Adaptation(
        Feature.ALL_KEYWORDS,
        "|".join(rf"(?<!\w){re.escape(word)}\b" for word in UNPORTABLE_KEYWORDS) + "|additional_properties",
        "leaves the less common keywords out of schemas, and checks them itself",
    ),
    Adaptation(
        Feature.REASONING,
        "^(?!.*(passed back|missing|is required)).*(reasoning_(content|details)|messages.*reasoning"
        r"|thinking_blocks|input\W+\d.*reasoning|reasoning.{0,3}item|invalid .?signature|encrypted.content)",
        "does not send the model's reasoning back",
    ),
    Adaptation(
        Feature.SERVER_IDS,
        r"(tool.?call|tool.?use|call).?id\b|tool_calls\W+\d+\W+id\b",
        "rewrites call ids as nine letters or digits",
    ),
    Adaptation(
        Feature.RESULT_FILES,
        "image|multimodal|vision|file_data|content.*must be a string",
        "tells the model of a tool's files without sending them",
    ),
    Adaptation(
        Feature.NULL_CONTENT,
        r"\bcontent\b(?! (management|filter|polic|moderation|exists risk))",
        'sends "" as the content beside calls',
    ),
)


def candidates(failure: Failure) -> Iterator[Adaptation]:
    complaint = failure.server_message[:4000]
    # A round number is a limit. Under a low one, the first step down would be refused too.
    numbers = map(int, re.findall(r"\b[1-9]\d{3,4}\b", complaint))
    is_low = any(number < 16_384 and not (number % 1024 and number % 1000) for number in numbers)
    return (
        row
        for row in _matching(failure, complaint)
        if not (is_low and row.feature == Feature.HUGE_MAX_TOKENS)
    )


def _matching(failure: Failure, complaint: str) -> Iterator[Adaptation]:
    if failure.is_about_the_reply:
        return iter(())
    if failure.overflow or failure.status == 402:
        # The limit that toolrun itself asks for counts against a small context, and against low credit.
        is_quoted = re.search(_OWN_LIMITS, complaint)
        return (row for row in ADAPTATIONS if is_quoted and row.complaint == _TOKEN_LIMIT)
    # llama.cpp refuses an image with a 500, and OpenRouter a feature with a 404.
    odd_status = failure.status in (404, 500) and re.search(
        "image input|'tool_choice' value|support tool use|requires --jinja", complaint
    )
    if failure.status not in (400, 422) and not odd_status:
        return iter(())
    return (row for row in ADAPTATIONS if re.search(row.complaint, complaint, re.IGNORECASE))
