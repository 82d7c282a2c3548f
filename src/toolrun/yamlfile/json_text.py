"""Respelling the few things that JSON allows and the YAML parser does not, on the same lines."""

import json
import re

_STRING_OR_TAB = r'("[^"\\]*+(?:\\.[^"\\]*+)*+")(\s*:)?|\t'
# An escape, or a character that YAML refuses or takes for a line break.
_SPECIAL = r"(?i)(\\ud[89ab]..\\ud[c-f]..)|\\.|([\x7f-\x9f\u2028\u2029\ufffe\uffff])"
_PADDING = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # white space and byte order marks, also in UTF-16
_LONGEST_PLAIN_KEY = 1000  # YAML wants a key and its colon within 1024 characters, and on one line


def as_yaml(data: bytes) -> bytes:
    """A JSON object or array as YAML with the same value. Anything else stays as it is."""
    if not data.lstrip(_PADDING).startswith((b"{", b"[")):
        return data
    try:
        text = data.decode(json.detect_encoding(data))
        json.loads(text)
    except (ValueError, RecursionError):
        return data
    return re.sub(_STRING_OR_TAB, _token, text).encode()


def _token(found: re.Match[str]) -> str:
    string, colon = found.groups("")
    if not string:
        return " "
    # Padded, so that what follows keeps its column.
    text = re.sub(_SPECIAL, _escape, string).ljust(len(string)) + colon.replace("\t", " ")
    return f"? {text}" if colon and (len(text) > _LONGEST_PLAIN_KEY or colon.strip(" \t") != ":") else text


def _escape(found: re.Match[str]) -> str:
    pair, raw = found.groups()
    character = json.loads(f'"{pair}"') if pair else raw
    return f"\\U{ord(character):08x}" if character else found[0]
