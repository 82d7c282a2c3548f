"""Shell handlers: a script, which bash or the program on its `#!` line runs."""

from toolrun.handlers.base import Handler, HandlerKind, Host
from toolrun.handlers.shell.settings import ShellSettings
from toolrun.yamlfile.keys import TEXT, Key, one_of


def _handler(host: Host) -> Handler:
    from toolrun.handlers.shell.handler import ShellHandler

    return ShellHandler(host)


KIND = HandlerKind(
    "shell",
    {
        "shell": Key(TEXT, "A script that reads $ARG_<NAME>. Bash runs it, unless it starts with #!."),
        "returns": Key(one_of("files", "text"), "files: the script prints the paths of files to return."),
    },
    ShellSettings,
    _handler,
    runs_code=True,
)
