"""The script that starts a worker. It makes this one folder importable, without the rest of toolrun."""

import os
import sys

if __name__ == "__main__":
    folder = os.path.dirname(os.path.realpath(__file__))
    if os.path.realpath(sys.path[0]) == folder:
        del sys.path[0]  # these modules must not hide a handler's
    package = type(sys)("toolrun.handlers.python.worker")
    package.__path__ = [folder]
    sys.modules[package.__name__] = package

    from toolrun.handlers.python.worker.serving import main

    main()
