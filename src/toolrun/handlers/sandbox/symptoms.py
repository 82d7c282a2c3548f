"""Telling from a failed call's own words whether the sandbox may have been in its way."""

import re
from collections.abc import Mapping

# A note too many costs a line, and a missing one leaves the model guessing. So these are generous.
_SYMPTOMS = (
    # Files and processes.
    r"permi[st]|denied|not allowed|forbidden|privilege|sudo|read.?only|writ[ae]|readable|not supported",
    r"(can.?t|cannot|could.?n.?t|unable to|failed to) (open|create|make|read|load|lock|save|execute|start)",
    r"\b(eacces|eperm|erofs|exdev|enotsup|enosys)\b|cross-device|not implemented|bad system call",
    # What is installed in the home folder.
    r"command not found|: not found|no module named|find (module|package)|shared (object|librar)",
    # The network.
    r"network|connect|socket|resol[uv]|\bdns\b|getaddrinfo|eai_again|\benotfound|unknown.?host|not known",
    r"unreachable|offline|download|fetch|\bdial\b|\bbind\b|listen|https?://",
)
_SEARCHED = 50_000  # characters, at each end


def may_be_refusal(cause: str, output: str, environ: Mapping[str, str]) -> bool:
    """Also true where the words cannot tell: there are none, or they may be in another language."""
    locale = next(filter(None, map(environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))), "C")
    if not (output.strip() and locale.startswith(("C", "POSIX", "en"))):
        return True
    words = "\n".join([cause, output[:_SEARCHED], output[_SEARCHED:][-_SEARCHED:]])
    return bool(re.search("|".join(_SYMPTOMS), words.lower()))
