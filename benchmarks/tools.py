"""The tools that toolrun, the SDK loop and llm all run."""

import time


def lookup(key: str) -> str:
    """Look a key up."""
    return f"value of {key}."


def wait(key: str, seconds: float) -> str:
    """Look a key up slowly."""
    time.sleep(seconds)
    return f"value of {key}."


def measure(text: str) -> str:
    """Count the characters in a text."""
    return f"length {len(text)}."


def page(key: str) -> str:
    """Fetch a page of 2 kB."""
    return f"page {key}." + "0" * 2000
