"""Running a call. Each kind of handler is a module here, and has a line in kinds.py."""
