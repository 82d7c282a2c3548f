"""Matching regular expressions and grammars in bounded time."""
