"""Shell handlers that do not parse, or do not fit their parameters."""

import re
import shutil
from collections import defaultdict

from toolrun.core.diagnostics import Diagnostic, quoted
from toolrun.core.errors import did_you_mean
from toolrun.handlers.shell.settings import variable_name
from toolrun.lint.bash import Script
from toolrun.lint.rule import (
    Findings,
    finding,
    finding_in,
    finding_on_line,
    on_project,
    on_script,
    on_tool,
    warning,
)
from toolrun.lint.subjects import Project, Subject
from toolrun.lint.syntax import SyntaxFault, check_together
from toolrun.lint.variables import at_use, first_uses, own_variables, parameters_by_variable
from toolrun.schema.walk import types_of

_BRANCHING = r"\b(?:then|do|case|function)\s|&&|\|\||\(\)"
# These hand a text to another shell, which does see the variable.
_EXPANDS_LATER = r"\b(?:(?:a|r?ba|t?c|da|fi|m?k|mo|pw|r|s|z)?sh|eval|trap|envsubst|watch|parallel)\b"


@on_project("shell-syntax")
def shell_syntax(project: Project) -> Findings:
    """Bash cannot parse a script."""
    users: defaultdict[str, list[Subject]] = defaultdict(list)
    for subject in project.programs:
        if subject.script:
            users[subject.script.text].append(subject)
    if not users:
        return
    if not (bash := shutil.which("bash")):
        yield warning(
            next(iter(users.values()))[0].handler_at("shell"), "no script was checked; install bash"
        )
        return
    complete = {text: bool(each[0].script and each[0].script.is_complete) for text, each in users.items()}
    batches = [[text for text in users if complete[text]], *([text] for text in users if not complete[text])]
    for batch in batches:
        for text, fault in check_together(bash, batch):
            yield from (_syntax_finding(subject, fault) for subject in users[text])


def _syntax_finding(subject: Subject, fault: SyntaxFault) -> Diagnostic:
    place = subject.handler_at("shell")
    node = place.node()
    style = getattr(node, "style", None)
    message = f"bash cannot parse this: {fault.message}"
    if "here-document" in fault.message:
        message += "; its end marker must stand alone on a line, not indented"
    elif not style and "#" in place.file.lines[node.end_mark.line][node.end_mark.column :]:
        message += '; YAML took the rest for a comment, so write the script under "|"'
    elif style != "|" and node.end_mark.line > node.start_mark.line:
        message += '; YAML joined its lines, so write the script under "|"'
    elif "end of file" in fault.message:
        message += '; a "fi", "done", "esac" or bracket is missing'
    return finding_on_line(place, fault.line, message, is_error=True)


@on_script("undeclared-argument")
def undeclared_argument(subject: Subject, script: Script) -> Findings:
    """A script reads an `$ARG_` variable that no parameter sets, or a parameter by its bare name."""
    declared = parameters_by_variable(subject)
    unknown = [use for use in first_uses(script.uses) if use.name not in declared]
    suspects = [
        use for use in unknown if use.name.upper().startswith("ARG_") or use.name in subject.properties
    ]
    own = own_variables(subject, script) if suspects else set()
    for count, use in enumerate(use for use in suspects if use.name not in own):
        if use.name.startswith("ARG_") and subject.lists_all_parameters:
            advice = (
                did_you_mean(use.name, declared if count < 20 else ()) or '; declare it under "properties"'
            )
            yield at_use(subject, use, f"no parameter sets ${use.name}{advice}", is_error=True)
        elif not use.name.isupper() and (
            meant := declared.keys() & {use.name.upper(), variable_name(use.name)}
        ):
            yield at_use(subject, use, f"nothing sets ${use.name}; write ${min(meant)}", is_error=False)


@on_script("optional-argument")
def optional_argument(subject: Subject, script: Script) -> Findings:
    """A script stops when an optional argument is absent. Where that line may not run, it is a warning."""
    declared = parameters_by_variable(subject)
    bare = [use for use in script.uses if use.name in declared and use.operator[-1:] not in tuple("-=?+")]
    risky = [use for use in first_uses(bare) if _may_be_unset(subject, declared[use.name])]
    if not risky or not _stops_when_unset(script):
        return
    handled = own_variables(subject, script) | _tested(script)
    branch = re.search(_BRANCHING, script.text)
    for use in risky:
        if use.name not in handled:
            name = declared[use.name]
            why = "may be null" if subject.is_always_given(name) else "is optional"
            remedy = f"write ${{{use.name}:-}}" + (
                ", require it or give it a default" * (why == "is optional")
            )
            is_certain = not (branch and branch.start() < use.start) and why == "is optional"
            message = f"{quoted(name)} {why}, and the script stops here without it; {remedy}"
            yield at_use(subject, use, message, is_error=is_certain)


def _may_be_unset(subject: Subject, name: str) -> bool:
    schema = subject.resolved(subject.properties[name])
    branches = schema["anyOf"] if isinstance(schema.get("anyOf"), list) else []
    is_nullable = any("null" in types_of(each) for each in (schema, *branches) if isinstance(each, dict))
    return is_nullable or not subject.is_always_given(name)


def _stops_when_unset(script: Script) -> bool:
    if script.text.startswith("#!") and "bash" not in script.text.partition("\n")[0]:
        return False
    settings = (" ".join(word.text for word in each.words) for each in script.commands if each.name == "set")
    return not any(re.search(r"\+\w*u|\+o nounset", setting) for setting in settings)


def _tested(script: Script) -> set[str]:
    """The variables whose absence the script looks for."""
    tests = ("[", "[[", "test", "case")
    return {word.text for each in script.commands if each.name in tests for word in each.words} | {
        use.name
        for use in script.uses
        if use.operator[-1:] in tuple("=?+") or (use.operator[-1:] == "-" and use.site.command.name in tests)
    }


@on_script("unexpanded-argument")
def unexpanded_argument(subject: Subject, script: Script) -> Findings:
    """An `$ARG_` variable stands in single quotes, where the shell leaves it as it is."""
    if "ARG_" not in script.text or re.search(_EXPANDS_LATER, script.text):
        return
    used = {use.start for use in script.uses}
    declared = parameters_by_variable(subject)
    for word in (word for command in script.commands for word in command.words if word.text.startswith("'")):
        found = re.match(r"'[^'$]*(\$\{?(ARG_\w+))", word.text)
        if found and found[2] in declared and (start := word.start + found.start(1)) not in used:
            message = f"${found[2]} is not expanded inside single quotes; use double quotes"
            yield finding_in(
                subject.handler_at("shell"), start, start + len(found[1]), message, is_error=False
            )


@on_script("closed-pipe")
def closed_pipe(subject: Subject, script: Script) -> Findings:
    """A script tests `$?` for 1 beside `| head`, and so fails as soon as there is much output."""
    if "head" not in script.text or "141" in script.text:
        return
    for line in re.finditer(r".*", script.text):
        test = re.search(r"""\|\| *(\[\[? "?\$\?"? (?:==?|-eq) 1 \]\]?)""", line[0])
        if test and re.search(r"(?<!\|)\| *head\b", line[0]):
            message = 'the status is 141 when "head" stops reading; write [[ $? = 1 || $? = 141 ]]'
            start, end = (line.start() + offset for offset in test.span(1))
            yield finding_in(subject.handler_at("shell"), start, end, message, is_error=False)


@on_script("pasted-character")
def pasted_character(subject: Subject, script: Script) -> Findings:
    """A script has a curly quote, a long dash or a no-break space where the shell needs the plain one."""
    if script.text.isascii():
        return
    for word in (word for command in script.commands if command.name != "echo" for word in command.words):
        if found := re.match(r"""(?:[^'"\\]*?(?=[\xa0\u2018\u201c])|(?=[\u2013\u2014]\w))(.)""", word.text):
            start = word.start + found.start(1)
            message = f"the shell takes U+{ord(found[1]):04X} as an ordinary letter; type the ASCII character"
            yield finding_in(subject.handler_at("shell"), start, start + 1, message, is_error=False)


@on_tool("variable-clash")
def variable_clash(subject: Subject) -> Findings:
    """Two parameters of a shell handler map to one variable."""
    handler, first = subject.tool.handler, dict[str, str]()
    if not handler or handler.kind != "shell" or not subject.entry.schema:
        return
    for name in subject.properties:
        variable = variable_name(name)
        if (other := first.setdefault(variable, name)) != name:
            reads_file = "TOOL_ARGS_FILE" in handler.source and variable not in handler.source
            message = f"{quoted(name)} and {quoted(other)} would both be ${variable}; rename one"
            yield finding(
                subject.entry.schema.at("properties", name), message, is_error=not reads_file, key=True
            )
