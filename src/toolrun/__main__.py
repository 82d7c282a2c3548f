"""The entry point of both `toolrun` and `python -m toolrun`."""

from toolrun.cli.app import main

if __name__ == "__main__":
    main()
