"""A handler's exception, in a few lines for a model."""

from __future__ import annotations

import os
from contextlib import suppress

from toolrun.handlers.python.worker.state import is_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    pass

MOST_FRAMES = 3


def describe(error: BaseException, with_frames: bool) -> str:
    """The exception, what caused it, and the innermost places in the handler's own code."""
    import traceback

    causes = [error.__cause__] if error.__cause__ else []
    if type(error).__name__.endswith("ExceptionGroup"):
        causes += getattr(error, "exceptions", ())[:MOST_FRAMES]
    lines = [headline(error), *(f"  caused by {headline(cause)}" for cause in causes)]
    places = [
        f"  at {os.path.basename(frame.filename)}:{frame.lineno} in {frame.name}"
        for frame in reversed(traceback.extract_tb(error.__traceback__ if with_frames else None))
        if not is_library(frame.filename)
    ]
    return "\n".join(lines + list(dict.fromkeys(places))[:MOST_FRAMES])


def headline(error: BaseException) -> str:
    message = ""
    with suppress(Exception):  # a handler's own __str__ can fail too
        message = "\n".join([str(error), *getattr(error, "__notes__", ())]).strip()
    return type(error).__name__ + (message and f": {message}")
