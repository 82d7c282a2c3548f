"""Scripts that a model writes, in which other tools are functions."""

from toolrun.handlers.base import Handler, HandlerKind, Host
from toolrun.handlers.code.settings import CodeSettings
from toolrun.yamlfile.keys import COUNT, FLAG, SECONDS, TEXT_LIST, Key

_PARAMETERS = {
    "type": "object",
    "properties": {"code": {"type": "string", "description": "The Python script."}},
    "required": ["code"],
}


def _handler(host: Host) -> Handler:
    from toolrun.handlers.code.handler import CodeHandler

    return CodeHandler(host)


KIND = HandlerKind(
    "code",
    {
        "tools": Key(TEXT_LIST, "Names or globs of the loaded tools that a script may call."),
        "timeout": Key(SECONDS, "Seconds that a script may compute or sleep, beside its calls. Default: 30."),
        "max_memory": Key(COUNT, "Megabytes for a script. Default: 256."),
        "max_calls": Key(COUNT, "The most calls that a script may make. Default: 1000."),
        "max_output": Key(COUNT, "What it prints is cut to this many characters. Default: 50000."),
        "confirm": Key(FLAG, "Each script needs approval, as well as any of its calls that do."),
    },
    CodeSettings,
    _handler,
    tool_defaults={"name": "run_code", "parameters": _PARAMETERS, "timeout": 30},
)
