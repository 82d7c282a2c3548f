"""What the rules for shell scripts need to know about variables."""

import re
from collections import Counter
from collections.abc import Iterable

from toolrun.core.diagnostics import Diagnostic
from toolrun.handlers.shell.settings import variable_name
from toolrun.lint.bash import Script, Use
from toolrun.lint.rule import finding_in
from toolrun.lint.subjects import Subject

_SETTING = ("read", "for", "select", "mapfile", "readarray", "printf", "getopts", "local", "declare")


def at_use(subject: Subject, use: Use, message: str, *, is_error: bool) -> Diagnostic:
    return finding_in(subject.handler_at("shell"), use.start, use.end, message, is_error=is_error)


def first_uses(uses: Iterable[Use]) -> Iterable[Use]:
    first: dict[str, Use] = {}
    for use in uses:
        first.setdefault(use.name, use)
    return first.values()


def parameters_by_variable(subject: Subject) -> dict[str, str]:
    return {variable_name(name): name for name in subject.properties}


def own_variables(subject: Subject, script: Script) -> set[str]:
    """Those that the handler sets itself."""
    return {*_assignments(script), *(subject.tool.handler.env if subject.tool.handler else ())}


def _assignments(script: Script) -> Counter[str]:
    """How often the script sets each variable."""
    named = (word.text for each in script.commands if each.name in _SETTING for word in each.words)
    assigned = re.findall(r"(?<![\w$])(\w+)(?:\+|:)?=", script.text)
    return Counter([*named, *assigned])


def gives_value(use: Use) -> bool:
    return use.operator not in ("#", "+", ":+", "@Q")


def is_plain(word: str, use: Use) -> bool:
    """Whether a word is just this variable, with at most a simple fallback."""
    found = re.fullmatch(r"""\$\{?(\w+)(?::?[-=?][^{}]*)?\}?""", word.replace('"', ""))
    return bool(found and found[1] == use.name)


def argument_uses(subject: Subject, script: Script) -> list[tuple[str, Use]]:
    """Each use of an argument, with its parameter's name. A copy such as `file=$ARG_FILE` counts too."""
    if "ARG_" not in script.text:
        return []
    parameters, assignments = parameters_by_variable(subject), _assignments(script)
    found = []
    for use in script.uses:
        # What is set a second time may have been cleaned or converted.
        is_changed = assignments[use.name] > (not use.name.startswith("ARG_")) + (use.operator[-1:] == "=")
        if use.name not in parameters or is_changed:
            continue
        if use.site.assigns and _is_copy(script, use):
            parameters[use.site.assigns] = parameters[use.name]
        found.append((parameters[use.name], use))
    return found


def _is_copy(script: Script, use: Use) -> bool:
    """Whether an assignment's value starts with this variable, unchanged."""
    before = script.text[max(0, use.start - 100) : use.start]
    is_first = re.search(rf'(?<![^\s;&|(]){use.site.assigns}="?\Z', before)
    is_edited = re.match(r"\$\{\w+[#%/^,\[]", script.text[use.start : use.end + 1])
    return bool(is_first and gives_value(use) and not is_edited)
