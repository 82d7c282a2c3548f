"""Python handlers: a function, which a worker process imports and calls."""

from toolrun.handlers.base import Handler, HandlerKind, Host
from toolrun.handlers.python.settings import PythonSettings
from toolrun.yamlfile.keys import TEXT, Key


def _handler(host: Host) -> Handler:
    from toolrun.handlers.python.pool import PythonHandler

    return PythonHandler(host)


KIND = HandlerKind(
    "python",
    {
        "python": Key(TEXT, "file.py:function, package.module:function, or source that defines run."),
        "interpreter": Key(TEXT, "A path or a command that starts another Python."),
    },
    PythonSettings,
    _handler,
    exclusive={"interpreter": '"interpreter" is for Python handlers; a script names its own on a #! line'},
    runs_code=True,
)
