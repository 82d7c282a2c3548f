"""Signed thinking blocks, which some servers stream on Chat Completions and want back whole."""

from typing import Any

from toolrun.core.messages import JsonObject
from toolrun.model.wire.lenient import join, objects, string


def text_of(content: Any) -> str:
    """The words in a string or in a list of parts."""
    return string(content) or "".join(string(part.get("text")) for part in objects(content))


def signed_blocks(fragments: list[JsonObject]) -> list[JsonObject]:
    """The blocks that the fragments make up. Those with no signature need not go back."""
    groups: list[list[JsonObject]] = []
    signature = None
    for fragment in fragments:
        # A signature ends its block, unless every fragment of the block repeats it.
        ended = signature not in (None, fragment.get("signature"))
        if not groups or ended or fragment.get("data") or groups[-1][0].get("data"):
            groups.append([])
        groups[-1].append(fragment)
        signature = fragment.get("signature") or None
    return [block for block in map(_merged, groups) if block.get("signature") or block.get("data")]


def _merged(fragments: list[JsonObject]) -> JsonObject:
    block = {name: value for part in fragments for name, value in part.items() if value is not None}
    if block.get("data"):
        return block
    *start, last = [text_of(fragment.get("thinking")) for fragment in fragments]
    text = last if join(start) == last else join([*start, last])  # the signature may come with all the text
    in_parts = any(type(fragment.get("thinking")) is list for fragment in fragments)
    return block | {"thinking": [{"type": "text", "text": text}] if in_parts else text}
