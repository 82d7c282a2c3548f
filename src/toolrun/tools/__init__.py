"""Tools: loading them, offering them to a model, checking and scheduling their calls."""
