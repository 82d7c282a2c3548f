"""llguidance as a parser of bytes, within the time of a check."""

from functools import cache
from time import monotonic

from llguidance import LLMatcher, LLTokenizer

from toolrun.schema.check_time import tick

_STEP = 32  # bytes; a call into llguidance cannot be interrupted
_SLOW_STEP = 0.001  # seconds


def parser_for(grammar: str) -> LLMatcher:
    return LLMatcher(_tokenizer(), grammar, log_level=0)


def feed(parser: LLMatcher, data: bytes, against: str) -> int:
    """How many of the bytes the parser takes. Raises TooSlow."""
    taken, step = 0, _STEP
    while piece := data[taken : taken + step]:
        tick(against)
        began = monotonic()
        count = parser.try_consume_tokens(list(piece))  # with the byte tokenizer, a byte is its own token
        taken += count
        if count < len(piece):
            break
        # In an ambiguous grammar, each byte costs more than the last.
        step = 1 if monotonic() - began > _SLOW_STEP else min(2 * step, _STEP)
    return taken


@cache
def _tokenizer() -> LLTokenizer:
    return LLTokenizer("byte")
