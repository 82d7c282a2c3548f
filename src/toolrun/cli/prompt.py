"""A prompt from its parts: the argument, piped stdin and attachments."""

import os
import select
import stat
from collections.abc import Sequence

from toolrun.cli.options import CliOptions
from toolrun.cli.output import say, warn
from toolrun.core import attachments
from toolrun.core.attachments import compose
from toolrun.core.errors import UsageError
from toolrun.core.limits import MAX_INPUT_BYTES
from toolrun.core.messages import Attachment, Message

_SILENCE = 1.0  # seconds before a silent pipe is mentioned


def read_prompt(argument: str | None, options: CliOptions) -> Message | None:
    names = options.attach or []
    if argument == "-":
        argument, names = None, [*names, "-"]
    return compose([argument or "", *read_inputs(names, options, has_prompt=bool(argument))])


def read_inputs(names: Sequence[str], options: CliOptions, has_prompt: bool) -> list[str | Attachment]:
    """The named files, and then stdin."""
    if "-" in names and options.no_stdin:
        raise UsageError("-a - reads stdin, which -n forbids")
    files = [attachments.load(name) for name in names if name != "-"]
    piped = "" if options.no_stdin else _read_stdin(required="-" in names, has_prompt=has_prompt)
    return [*files, piped]


def _read_stdin(required: bool, has_prompt: bool) -> str | Attachment:
    # A terminal or /dev/null is no input, unless it was asked for.
    is_input = required or not stat.S_ISCHR(os.fstat(0).st_mode)
    content = attachments.media_or_text("stdin", _read_all()) if is_input else ""
    if isinstance(content, str) and not content.strip():
        if required:
            raise UsageError(
                "stdin is empty, and -a - makes it required", "did the command before the pipe fail?"
            )
        if is_input and has_prompt:
            warn("stdin is empty, so the prompt is sent alone; -a - makes that an error, and -n skips stdin")
    return content


def _read_all() -> bytes:
    data, told = bytearray(), False
    while len(data) <= MAX_INPUT_BYTES:
        if not select.select([0], [], [], None if told else _SILENCE)[0]:
            say("waiting for stdin to end; pass -n if there is nothing to read")
            told = True
        elif chunk := os.read(0, 1 << 20):
            data += chunk
        else:
            break
    return bytes(data)
