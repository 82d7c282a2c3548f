"""What an endpoint may be trusted with. A refusal switches one of these: see model/adaptations.py."""

from enum import StrEnum, auto


class Feature(StrEnum):
    # What a profile's `native` can list. toolrun stands in for each that it does not.
    STRICT = auto()
    NAMESPACES = auto()
    TOOL_SEARCH = auto()
    CUSTOM_TOOLS = auto()
    ALLOWED_TOOLS = auto()
    INPUT_EXAMPLES = auto()
    CACHE_CONTROL = auto()  # has no stand-in, and Messages needs no entry for it
    # Optional parts of a request, which are sent until they are refused.
    ALL_KEYWORDS = auto()
    BLOCK_BINDING = auto()
    EAGER_INPUT_STREAMING = auto()
    HUGE_MAX_TOKENS = auto()
    INCLUDE = auto()
    LARGE_MAX_TOKENS = auto()
    MAX_COMPLETION_TOKENS = auto()
    NULL_CONTENT = auto()
    OUTPUT_SCHEMA = auto()
    OUTPUT_SCHEMA_WITH_TOOLS = auto()
    PARALLEL_SWITCH = auto()
    PROMPT_CACHE_KEY = auto()
    REASONING = auto()
    RESULT_FILES = auto()
    SERVER_IDS = auto()
    STORE = auto()
    STREAM_OPTIONS = auto()
    STRICT_FLAG = auto()
    TOOL_CHOICE = auto()
    VISIBLE_THINKING = auto()
    # What is done only after a refusal.
    FILLED_REASONING = auto()
    TOOL_LIMIT = auto()
    TEXT_CALLS = auto()  # or with `tool_calls: text`


Features = frozenset[Feature]

NATIVE = (
    Feature.STRICT,
    Feature.NAMESPACES,
    Feature.TOOL_SEARCH,
    Feature.CUSTOM_TOOLS,
    Feature.ALLOWED_TOOLS,
    Feature.INPUT_EXAMPLES,
    Feature.CACHE_CONTROL,
)
