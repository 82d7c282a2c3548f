"""Shell handlers in which a model's argument could become more than data."""

import re

from toolrun.lint.bash import NUMERIC_TESTS, Command, Script, Use, program_name
from toolrun.lint.rule import Findings, on_script
from toolrun.lint.subjects import Subject
from toolrun.lint.variables import at_use, first_uses, gives_value, parameters_by_variable

# Each interpreter's option that is followed by code.
_CODE_OPTIONS = {
    **dict.fromkeys(("sh", "bash", "dash", "zsh", "ksh", "su", "python"), "c"),
    **dict.fromkeys(("perl", "ruby", "node", "osascript"), "e"),
}


def _free_text(subject: Subject) -> set[str]:
    """The variables that can hold any text: not numbers, flags, or choices among plain words."""
    free = set()
    for variable, name in parameters_by_variable(subject).items():
        schema = subject.resolved(subject.properties[name])
        choices = [schema["const"]] if "const" in schema else schema.get("enum")
        if isinstance(choices, list):
            is_tame = all(re.fullmatch(r"[\w.,:/=+-]*", str(choice)) for choice in choices)
        else:
            is_tame = subject.types_of(name) <= {"integer", "number", "boolean", "null"}
        if not is_tame:
            free.add(variable)
    return free


def _is_constrained(subject: Subject, use: Use) -> bool:
    """Whether the author has limited the text, well or not."""
    schema = subject.properties.get(parameters_by_variable(subject).get(use.name, ""))
    return not subject.resolved(schema).keys().isdisjoint(("pattern", "enum", "const"))


@on_script("unquoted-argument")
def unquoted_argument(subject: Subject, script: Script) -> Findings:
    """A text argument is unquoted, so it is split and its `*` expands. In `echo` and `for`, a warning."""
    bare = [
        use for use in script.uses if use.site.splits and use.name.startswith("ARG_") and gives_value(use)
    ]
    free = _free_text(subject) if bare else set()
    for use in bare:
        if use.name in free:
            is_mild = use.site.command.name in ("echo", "for") and use.site.word is not None
            message = f'unquoted, this is split into words and its wildcards expand; write "${use.name}"'
            yield at_use(subject, use, message, is_error=not (is_mild or _is_constrained(subject, use)))


@on_script("argument-as-code")
def argument_as_code(subject: Subject, script: Script) -> Findings:
    """A text argument reaches `eval`, `sh -c` or arithmetic. A whole command needs `allow` or `confirm`."""
    if "ARG_" not in script.text:
        return
    tainted = _free_text(subject)
    dangerous = []
    for use in script.uses:
        if use.name in tainted and gives_value(use):
            if use.site.assigns:
                tainted.add(use.site.assigns)
            elif _sink(use):
                dangerous.append(use)
    is_guarded = bool((spec := subject.tool.handler) and (spec.confirm or spec.allow))
    for use in first_uses(use for use in dangerous if not (is_guarded and _is_whole_word(use))):
        sink = _sink(use)
        if sink == "arithmetic":
            advice = "make the parameter an integer"
        elif _is_whole_word(use):
            advice = 'if that is the tool\'s job, add "confirm: true", or confine it with "allow"'
        else:
            advice = "put the code in single quotes, and let it read the variable or take it as an argument"
        # A value that went through another variable or a test may have been checked on the way.
        is_checked = any(
            each.name == use.name and each.start < use.start and each.site.command.name in ("[[", "case")
            for each in script.uses
        )
        is_error = not (is_guarded or is_checked or _is_constrained(subject, use))
        yield at_use(
            subject, use, f"the model could run any code through {sink} here; {advice}", is_error=is_error
        )


def _is_whole_word(use: Use) -> bool:
    word = use.site.command.words[use.site.word].text if use.site.word is not None else ""
    return use.site.is_input or len(word.strip('"')) == use.end - use.start


def _sink(use: Use) -> str | None:
    """What would run this value as code."""
    command, index = use.site.command, use.site.word
    words = command.words
    if use.site.is_arithmetic:
        return "arithmetic"
    if use.site.is_input:
        return _reading_code(command)
    if not index or index >= len(words):  # the command's own name, or a word that is no part of it
        return None
    if command.name == "[[" and any(word.text in NUMERIC_TESTS for word in words[index - 1 : index + 2]):
        return "arithmetic"
    if command.program == "eval":
        return "eval"
    if command.name in ("echo", "printf") and command.pipes_to and "%q" not in words[1].text:
        return _reading_code(command.pipes_to)
    options = index - 1
    if options > 0 and re.fullmatch(r"-[a-zA-Z]+", words[options].text):
        while options > 1 and words[options - 1].text.startswith("-"):
            options -= 1
        program = program_name(words[options - 1].text)
        if _CODE_OPTIONS.get(program) == words[index - 1].text[-1]:
            return f"{program} -{_CODE_OPTIONS[program]}"
    return None


def _reading_code(command: Command) -> str | None:
    """The command's name, if it is an interpreter that takes its code from stdin."""
    program = program_name(command.name)
    options = [word.text for word in command.words[1:]]
    has_no_script = options[:1] in (["-"], ["-s"]) or all(
        re.fullmatch("-[a-bd-lo-z]+", each) for each in options
    )
    is_filter = _CODE_OPTIONS.get(program) == "e" and options not in ([], ["-"])
    return program if program in _CODE_OPTIONS and has_no_script and not is_filter else None
