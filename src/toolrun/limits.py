"""Sizes past which toolrun refuses its input."""

MB = 1024 * 1024

MAX_FILE_BYTES = 8 * MB  # a tool or config file, also after its aliases are expanded
MAX_NESTING = 100
MAX_REPLY_BYTES = 64 * MB  # what one reply says, and one line of its stream
MAX_INPUT_BYTES = 32 * MB  # one call's arguments, piped stdin, one attachment
