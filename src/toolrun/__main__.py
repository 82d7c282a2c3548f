"""The entry point of both `toolrun` and `python -m toolrun`."""

import gc
import os
import sys


def main() -> None:
    # Importing makes many objects and no garbage; the default threshold would sweep them over and over.
    gc.set_threshold(100_000)
    # httpx imports its own command line, and with it click, rich and pygments, if it can: 40 ms.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    try:
        from toolrun.cli import app

        app.main()
    except KeyboardInterrupt:  # before a command could report it, or while one did
        os._exit(130)


if __name__ == "__main__":
    main()
