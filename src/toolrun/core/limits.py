"""Sizes and times past which toolrun refuses its input."""

MB = 1024 * 1024

MAX_FILE_BYTES = 8 * MB  # a tool or config file, also after its aliases are expanded
MAX_DOCUMENT_BYTES = 64 * MB  # an OpenAPI document, with the files that it refers to
MAX_NESTING = 100
MAX_REPLY_BYTES = 64 * MB  # what one reply says, and one line of its stream
MAX_INPUT_BYTES = 32 * MB  # one call's arguments, piped stdin, one attachment
MAX_KEPT_BYTES = 64 * MB  # of one result that was cut; and of all that are kept in memory

MAX_AGENT_DEPTH = 8
MAX_CHECK_SECONDS = 2  # of processor time, to check one call against its schema, patterns or grammar
