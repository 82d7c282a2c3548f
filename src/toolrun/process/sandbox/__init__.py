"""Starting a process that the operating system confines. `mechanism.py` is the way in."""
