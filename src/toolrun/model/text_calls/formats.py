"""How the chat templates of the open model families write a call.

A format is a row of steps, with any white space between them. A step is a fixed token or one of the parts
below. The tokens in `around` may stand before and after calls, and may be missing: servers strip some.
"""

from enum import Enum, auto
from typing import NamedTuple


class Part(Enum):
    """A step that is not fixed text. Where rows part ways, these are tried in this order."""

    ARGUMENTS = auto()  # a JSON object
    CALLS = auto()  # JSON objects that hold a name and arguments; or a list of those, or of Python calls
    NAME = auto()
    ID = auto()
    PYTHON = auto()  # Python calls that are in no list


class Pairs(NamedTuple):
    """Arguments as keys and values between tags. Only the schema says whether a value is text or JSON."""

    before_key: str
    after_key: tuple[str, ...]
    before_value: str
    after_value: str
    padded: bool = False  # a value stands on lines of its own


class Braces(NamedTuple):
    """Arguments like JSON, but with bare keys, and strings that stand unescaped between two such tokens."""

    quote: str


class AnyOf(NamedTuple):
    """Any number of these tokens."""

    tokens: tuple[str, ...]


Step = str | Part | Pairs | Braces | AnyOf


class CallFormat(NamedTuple):
    family: str
    steps: tuple[Step, ...]
    around: tuple[str, ...] = ()


ARGUMENTS, CALLS, NAME, ID, PYTHON = Part
CALL_START, CALL_END = "<tool_call>", "</tool_call>"
RESULT_START, RESULT_END = "<tool_response", "</tool_response>"

_QWEN_PAIRS = Pairs("<parameter=", (">",), "", "</parameter>", padded=True)
_GLM_PAIRS = Pairs("<arg_key>", ("</arg_key>",), "<arg_value>", "</arg_value>")
_MINIMAX_PAIRS = Pairs('<parameter name="', ('">',), "", "</parameter>")
_DSML_PAIRS = Pairs(
    '<｜DSML｜parameter name="', ('" string="true">', '" string="false">', '">'), "", "</｜DSML｜parameter>"
)
_HARMONY_HEADER = AnyOf(("<|channel|>", "commentary", "analysis", "<|constrain|>", "json"))
_HARMONY_CALL = (NAME, _HARMONY_HEADER, "<|message|>", ARGUMENTS)

FORMATS = (
    CallFormat("Hermes, Qwen, SmolLM, Granite 3.1 and 4", (CALL_START, CALLS), (CALL_END, "<|im_end|>")),
    CallFormat(
        "Qwen3-Coder, Qwen3.5, Nemotron 3, Seed-OSS",
        ("<function=", NAME, ">", _QWEN_PAIRS, "</function>"),
        (CALL_START, "<seed:tool_call>", "</seed:tool_call>"),
    ),
    CallFormat("GLM", (CALL_START, NAME, _GLM_PAIRS, CALL_END)),
    CallFormat("Llama 3", ("<|python_tag|>", CALLS), ("<|eom_id|>", "<|eot_id|>")),
    CallFormat("Llama 3.2", ("<|python_tag|>", PYTHON)),
    CallFormat("Llama 3.1, Functionary", ("<function=", NAME, ">", ARGUMENTS), ("</function>",)),
    CallFormat("Llama 4", ("<|python_start|>", CALLS), ("<|python_end|>",)),
    CallFormat("Mistral Nemo", ("[TOOL_CALLS]", CALLS)),
    CallFormat("Mistral Small 3.2", ("[TOOL_CALLS]", NAME, "[CALL_ID]", ID, "[ARGS]", ARGUMENTS)),
    CallFormat("Ministral 3, Devstral", ("[TOOL_CALLS]", NAME, "[ARGS]", ARGUMENTS)),
    CallFormat("Mistral, with [ARGS] stripped", ("[TOOL_CALLS]", NAME, ARGUMENTS)),
    CallFormat(
        "DeepSeek V3 and R1",
        ("<｜tool▁call▁begin｜>", "function<｜tool▁sep｜>", NAME, "```json", ARGUMENTS, "```"),
        ("<｜tool▁calls▁begin｜>", "<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>", "<｜end▁of▁sentence｜>"),
    ),
    CallFormat("DeepSeek V3.1", ("<｜tool▁call▁begin｜>", NAME, "<｜tool▁sep｜>", ARGUMENTS)),
    CallFormat(
        "DeepSeek V3.2 and V4",
        ('<｜DSML｜invoke name="', NAME, '">', _DSML_PAIRS, "</｜DSML｜invoke>"),
        (
            "<｜DSML｜function_calls>",
            "</｜DSML｜function_calls>",
            "<｜DSML｜tool_calls>",
            "</｜DSML｜tool_calls>",
        ),
    ),
    CallFormat(
        "Kimi K2",
        (
            "<|tool_call_begin|>",
            AnyOf(("functions.",)),
            NAME,
            ":",
            ID,
            "<|tool_call_argument_begin|>",
            ARGUMENTS,
        ),
        ("<|tool_calls_section_begin|>", "<|tool_call_end|>", "<|tool_calls_section_end|>"),
    ),
    CallFormat(
        "MiniMax M2",
        ('<invoke name="', NAME, '">', _MINIMAX_PAIRS, "</invoke>"),
        ("<minimax:tool_call>", "</minimax:tool_call>"),
    ),
    CallFormat("gpt-oss", ("to=functions.", *_HARMONY_CALL), ("<|start|>assistant", "<|call|>")),
    CallFormat("gpt-oss", ("<|channel|>commentary to=functions.", *_HARMONY_CALL)),
    CallFormat("gpt-oss", ("<|channel|>analysis to=functions.", *_HARMONY_CALL)),
    CallFormat("Gemma 4", ("<|tool_call>call:", NAME, Braces('<|"|>')), ("<tool_call|>", "<|tool_response>")),
    CallFormat(
        "FunctionGemma",
        ("<start_function_call>call:", NAME, Braces("<escape>")),
        ("<end_function_call>", "<start_function_response>"),
    ),
    CallFormat("Granite 3, Phi-4-mini", ("<|tool_call|>", CALLS), ("<|/tool_call|>",)),
    CallFormat("Phi-4-mini on vLLM", ("functools", CALLS)),
    CallFormat("LFM2", ("<|tool_call_start|>", CALLS), ("<|tool_call_end|>",)),
    CallFormat("OLMo 3", ("<function_calls>", PYTHON), ("<function_calls>", "</function_calls>")),
    CallFormat("Command R7B", ("<|START_ACTION|>", CALLS), ("<|END_ACTION|>",)),
    CallFormat("Nemotron Nano 2", ("<TOOLCALL>", CALLS), ("</TOOLCALL>",)),
)

# A token that is only around calls is a row of one step.
ROWS = (*(each.steps for each in FORMATS), *((token,) for each in FORMATS for token in each.around))
FIRST_TOKENS = tuple(dict.fromkeys(str(row[0]) for row in ROWS))
# Plain words count only at the start of a reply, or beside other markup.
MARKED_TOKENS = tuple(token for token in FIRST_TOKENS if token[0] in "<[")

# In a call that is written as one JSON object.
NAME_KEYS = ("name", "tool_name", "tool", "function")
ARGUMENT_KEYS = ("arguments", "parameters", "args")
IDLE_KEYS = ("type", "id", "tool_call_id")
