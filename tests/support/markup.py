"""A call to `book` as each model family's chat template writes it. Each means the arguments BOOKED."""

from toolrun.model.text_calls.markup import Offer
from toolrun.model.text_calls.scanner import Rules, Scanner

BOOK = {
    "type": "object",
    "properties": {
        "title": {"type": "string"},
        "code": {"type": "string"},
        "seats": {"type": "integer"},
        "paid": {"type": "boolean"},
        "tags": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["title"],
}
TITLE = 'Zoë\'s "a<b"\n{x}'
BOOKED = {"title": TITLE, "code": "42", "seats": 2, "paid": True, "tags": ["a"]}

_JSON = '{"title": "Zoë\'s \\"a<b\\"\\n{x}", "code": "42", "seats": 2, "paid": true, "tags": ["a"]}'
_OBJECT = f'{{"name": "book", "arguments": {_JSON}}}'
_PYTHON = """book(title='Zoë\\'s "a<b"\\n{x}', code="42", seats=2, paid=True, tags=['a'])"""
_VALUES = {"title": TITLE, "code": "42", "seats": "2", "paid": "true", "tags": '["a"]'}
_GEMMA = f"call:book{{title:QUOTE{TITLE}QUOTE,code:QUOTE42QUOTE,seats:2,paid:true,tags:[QUOTEaQUOTE]}}"


def _pairs(form):
    return "".join(
        form.format(key=key, value=value, is_text=str(key in ("title", "code")).lower())
        for key, value in _VALUES.items()
    )


_QWEN = "<function=book>\n" + _pairs("<parameter={key}>\n{value}\n</parameter>\n") + "</function>"
_DEEPSEEK = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{}<｜tool▁call▁end｜><｜tool▁calls▁end｜>"

MARKUP = {
    "Hermes": f"<tool_call>\n{_OBJECT}\n</tool_call>",
    "Hermes, unclosed": f"<tool_call>\n{_OBJECT}",
    "Hermes, name last": f'<tool_call>{{"arguments": {_JSON}, "name": "book"}}</tool_call>',
    "SmolLM2": f"<tool_call>[{_OBJECT}]</tool_call>",
    "Qwen3-Coder": f"<tool_call>\n{_QWEN.replace('true', 'True')}\n</tool_call>",
    "Seed-OSS": f"<seed:tool_call>\n{_QWEN}\n</seed:tool_call>",
    "GLM": "<tool_call>book\n"
    + _pairs("<arg_key>{key}</arg_key>\n<arg_value>{value}</arg_value>\n")
    + "</tool_call>",
    "Llama 3": f'<|python_tag|>{{"name": "book", "parameters": {_JSON}}}<|eom_id|>',
    "Llama 3.1": f"<function=book>{_JSON}</function>",
    "Llama 3.2": f"<|python_tag|>[{_PYTHON}]",
    "Llama 4": f"<|python_start|>[{_PYTHON}]<|python_end|>",
    "Mistral Nemo": f'[TOOL_CALLS][{{"name": "book", "arguments": {_JSON}, "id": "123456789"}}]',
    "Mistral Small": f"[TOOL_CALLS]book[CALL_ID]123456789[ARGS]{_JSON}",
    "Ministral": f"[TOOL_CALLS]book[ARGS]{_JSON}",
    "DeepSeek R1": _DEEPSEEK.format(f"function<｜tool▁sep｜>book\n```json\n{_JSON}\n```"),
    "DeepSeek V3.1": _DEEPSEEK.format(f"book<｜tool▁sep｜>{_JSON}"),
    "DeepSeek V3.2": '<｜DSML｜function_calls>\n<｜DSML｜invoke name="book">\n'
    + _pairs('<｜DSML｜parameter name="{key}" string="{is_text}">{value}</｜DSML｜parameter>\n')
    + "</｜DSML｜invoke>\n</｜DSML｜function_calls>",
    "Kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.book:0<|tool_call_argument_begin|>"
    f"{_JSON}<|tool_call_end|><|tool_calls_section_end|>",
    "MiniMax": '<minimax:tool_call>\n<invoke name="book">\n'
    + _pairs('<parameter name="{key}">{value}</parameter>\n')
    + "</invoke>\n</minimax:tool_call>",
    "gpt-oss": f"<|channel|>commentary to=functions.book <|constrain|>json<|message|>{_JSON}<|call|>",
    "gpt-oss, early": f"<|start|>assistant to=functions.book<|channel|>commentary json<|message|>{_JSON}",
    "Gemma 4": "<|tool_call>" + _GEMMA.replace("QUOTE", '<|"|>') + "<tool_call|>",
    "FunctionGemma": "<start_function_call>" + _GEMMA.replace("QUOTE", "<escape>") + "<end_function_call>",
    "Granite": f"<|tool_call|>[{_OBJECT}]",
    "Phi": f'<|tool_call|>{{"type": "function", "function": {_OBJECT}}}<|/tool_call|>',
    "LFM2": f"<|tool_call_start|>[{_PYTHON}]<|tool_call_end|>",
    "OLMo": f"<function_calls>{_PYTHON}</function_calls>",
    "Command R7B": f'<|START_ACTION|>[{{"tool_call_id": "0", "tool_name": "book", "parameters": {_JSON}}}]'
    "<|END_ACTION|>",
    "Nemotron": f"<TOOLCALL>[{_OBJECT}]</TOOLCALL>",
}
# These count only at the start of a reply.
OPENING_MARKUP = {
    "Phi on vLLM": f"functools[{_OBJECT}]",
    "gpt-oss, with thought": f"<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant{MARKUP['gpt-oss']}",
}
BARE = {
    "JSON": _OBJECT,
    "fenced": f"```json\n{_OBJECT}\n```\n",
    "list": f" [{_OBJECT}]",
    "Python": f"[{_PYTHON}]",
}

OFFER = Offer(lambda name: name == "book", lambda name, key: key in ("title", "code"))


def scan(pieces, asked_for_text=False):
    scanner = Scanner(Rules(OFFER, asked_for_text))
    for piece in pieces:
        scanner.add(piece)
    scanner.end()
    calls = scanner.markup.calls if scanner.markup else []
    read = [(call.name, None if call.garbled else "".join(call.pieces)) for call in calls]
    return "".join(scanner.text), "".join(scanner.reasoning), read
