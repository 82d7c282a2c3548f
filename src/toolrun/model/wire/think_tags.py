"""Reasoning that a server leaves at the start of the text, as `<think>...</think>`."""

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkTags:
    """Splits deltas into reasoning and text, holding back whatever may yet turn out to be a tag."""

    def __init__(self) -> None:
        self.passed = False  # from here on, everything is text
        self.found = False
        self._inside = False
        self._held = ""

    def split(self, delta: str) -> tuple[str, str]:
        rest, self._held = self._held + delta, ""
        if not self.found:
            start = rest.lstrip()
            if start.startswith(_OPEN):
                self.found = self._inside = True
                rest = start.removeprefix(_OPEN)
            elif _OPEN.startswith(start) and len(rest) < 100:
                self._held = rest
                return "", ""
            else:
                self.passed = True
                return "", rest
        reasoning = ""
        if self._inside:
            reasoning, closed, rest = rest.partition(_CLOSE)
            self._inside = not closed
            tag_start = reasoning.rfind("<")
            if self._inside and tag_start >= 0 and _CLOSE.startswith(reasoning[tag_start:]):
                reasoning, self._held = reasoning[:tag_start], reasoning[tag_start:]
        text = rest.lstrip()
        self.passed = bool(text)
        return reasoning, text

    def flush(self) -> tuple[str, str]:
        held, self._held = self._held, ""
        return (held, "") if self._inside else ("", held)
