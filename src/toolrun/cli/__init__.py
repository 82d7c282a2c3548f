"""One small module a command: read the options, call the core, choose the exit code."""
