"""A line that is being typed while the full editor is not on screen. Keys go in, and there is no I/O."""

import re
from typing import NamedTuple

from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys


class DraftLine(NamedTuple):
    """The text on either side of the cursor."""

    before: str = ""
    after: str = ""

    @property
    def text(self) -> str:
        return self.before + self.after

    def pressed(self, press: KeyPress, *, alt: bool) -> "DraftLine | None":
        """The draft after a key, or None if the key sends it. The keys do what they do in the editor."""
        before, after = self
        match press.key:
            case Keys.Enter | Keys.ControlJ if alt:
                before += "\n"
            case Keys.Enter | Keys.ControlJ if before.endswith("\\") and not after:
                before = before[:-1] + "\n"
            case Keys.Enter | Keys.ControlJ:
                return None
            case Keys.BracketedPaste:
                before += re.sub(r"\r\n?", "\n", press.data)
            case Keys.Backspace if not alt:
                before = before[:-1]
            case Keys.Backspace | Keys.ControlW:
                before = before.rstrip()
                before = before.removesuffix(before.rsplit(None, 1)[-1]) if before else ""
            case Keys.Delete | Keys.ControlD:
                after = after[1:]
            case Keys.ControlU:
                before = before[: before.rfind("\n") + 1]
            case Keys.ControlK:
                after = "".join(after.partition("\n")[1:])
            case Keys.Left | Keys.ControlB:
                return self._at(len(before) - 1)
            case Keys.Right | Keys.ControlF:
                return self._at(len(before) + 1)
            case Keys.Home | Keys.ControlA:
                return self._at(before.rfind("\n") + 1)
            case Keys.End | Keys.ControlE:
                return self._at(len(before) + len(after.partition("\n")[0]))
            case key if key is Keys.Tab or not isinstance(key, Keys):
                before += press.data
        return DraftLine(before, after)

    def _at(self, position: int) -> "DraftLine":
        return DraftLine(self.text[: max(position, 0)], self.text[max(position, 0) :])
