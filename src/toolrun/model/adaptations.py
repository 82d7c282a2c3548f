"""What to change when a server refuses something that toolrun itself put into a request.

A row applies if the server's words match and switching its feature changes the request. Each
feature is switched at most once, which bounds the resending, and stays so for the rest of the run.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from toolrun.model.transport.failures import Failure
from toolrun.schema.walk import UNPORTABLE_KEYWORDS


class Adaptation(NamedTuple):
    feature: str
    complaint: str  # a regular expression
    remedy: str  # completes "so toolrun now ..."
    reversible: bool = False  # may be switched on, as well as off


def _field(name: str) -> str:
    """A field's name where that is also an everyday word."""
    return rf"^ ?{name}\b|['\"`.]{name}\b|\b{name}[:'\"`]|(parameter|field|argument|supplied)\W+{name}\b"


# Where two rows can match one complaint, the milder change comes first.
ADAPTATIONS = (
    Adaptation(
        "stream_options", "stream_options|include_usage", "leaves out stream_options; usage may be unknown"
    ),
    Adaptation("eager_input_streaming", "eager_input_streaming", "leaves out eager_input_streaming"),
    Adaptation("prompt_cache_key", "prompt_cache_key", "leaves out prompt_cache_key"),
    Adaptation("cache_control", "cache_control", "leaves out cache_control"),
    Adaptation(
        "include",
        _field("include") + "|encrypted.content is not",
        "does not ask for encrypted reasoning",
    ),
    Adaptation(
        "store", _field("store"), "leaves out store: false, and the endpoint may keep the conversation"
    ),
    Adaptation("large_max_tokens", "max_tokens", "asks for at most 4096 tokens a reply"),
    Adaptation(
        "max_completion_tokens",
        "max_(completion_)?tokens(?! is too large).*(support|permit|allow|instead)"
        "|(unsupported|unknown|unrecognized|extra|unexpected).*max_(completion_)?tokens",
        "sends the token limit under its other name",
        reversible=True,
    ),
    Adaptation(
        "output_schema",
        r"response_format|output_config|text\.format|json_schema",
        "only describes the output schema, and checks the answer itself",
    ),
    Adaptation("allowed_tools", "allowed_tools|tool_choice", "filters the tool list itself"),
    Adaptation(
        "parallel_switch", "parallel_tool_(calls|use)", "runs calls one at a time without asking the model to"
    ),
    Adaptation(
        "tool_choice", "tool.choice", "words the tool choice as an instruction, and enforces it itself"
    ),
    Adaptation("tool_search", "tool.(search|reference)|defer_loading", "searches the deferred tools itself"),
    Adaptation("namespaces", "namespace", "sends namespaces as flat names"),
    Adaptation(
        "strict",
        r"\bstrict\b|invalid schema for function|compiled grammar|too many (optional )?parameters",
        "sends schemas as written, and checks arguments itself",
    ),
    Adaptation(
        "strict_flag", r"\bstrict\b|compiled grammar", "leaves out strict, and checks arguments itself"
    ),
    Adaptation(
        "custom_tools",
        r"custom(?!\.\w)|tool type|tools\W+\d+\W+(type|function)\b|grammar",
        "sends custom tools as functions, and checks their grammars itself",
    ),
    Adaptation(
        "all_keywords",
        "|".join(rf"(?<!\w){re.escape(word)}\b" for word in UNPORTABLE_KEYWORDS) + "|additional_properties",
        "leaves the less common keywords out of schemas, and checks them itself",
    ),
    Adaptation(
        "reasoning",
        "^(?!.*(passed back|missing|is required)).*(reasoning_(content|details)|messages.*reasoning"
        "|bound to a different conversation|invalid .?signature|encrypted.content)",
        "does not send the model's reasoning back",
    ),
    Adaptation(
        "server_ids",
        r"(tool.?call|tool.?use|call).?id\b|tool_calls\W+\d+\W+id\b",
        "rewrites call ids as nine letters or digits",
    ),
    Adaptation(
        "result_files",
        "image|multimodal|vision|file_data|content.*must be a string",
        "tells the model of a tool's files without sending them",
    ),
    Adaptation(
        "null_content",
        r"\bcontent\b(?! (management|filter|polic|moderation|exists risk))",
        'sends "" as the content beside calls',
    ),
)

# The features that every wire starts with, beside its own optional fields.
COMMON_FIELDS = frozenset(
    {
        "output_schema",
        "parallel_switch",
        "tool_choice",
        "strict_flag",
        "all_keywords",
        "reasoning",
        "server_ids",
        "result_files",
    }
)


def candidates(failure: Failure) -> Iterator[Adaptation]:
    complaint = failure.server_message[:4000]
    if failure.overflow:
        # The limit that toolrun itself asks for counts against a small context.
        return (row for row in ADAPTATIONS if row.feature == "large_max_tokens" and "16384" in complaint)
    # llama.cpp refuses an image with a 500, and OpenRouter a feature with a 404.
    odd_status = failure.status in (404, 500) and re.search("image input|'tool_choice' value", complaint)
    if failure.status not in (400, 422) and not odd_status:
        return iter(())
    return (row for row in ADAPTATIONS if re.search(row.complaint, complaint, re.IGNORECASE))
