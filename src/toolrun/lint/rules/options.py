"""Arguments that a program would take for one of its options."""

import re
import warnings

from toolrun.core.messages import JsonObject
from toolrun.lint.bash import Script, Use
from toolrun.lint.rule import Findings, on_script
from toolrun.lint.subjects import Subject
from toolrun.lint.variables import argument_uses, at_use, first_uses, gives_value
from toolrun.schema.walk import types_of

_EXEMPT = (
    # The shell's own words.
    r"\[\[?|[.:]|test|case|for|select|echo|printf|cd|pushd|read|set|unset|export|local|declare|eval|exit|return"
    # These hand their arguments to a script, which may well take "--" for one of them.
    r"|source|(ba|da|z|k)?sh|python|node|deno|bun|ruby|perl|php|Rscript|java|osascript|uv"
    # No option of these writes or runs anything.
    r"|cat|ls|wc|head|tail|nl|cut|tr|stat|du|df|basename|dirname|realpath|readlink|seq|sleep|expr|which|type"
    r"|(md|sha)\d*sum"
)
# The short options that take no value. After any other, the next word may be the option's value.
_FLAGS = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "zgrep"), "EFGHILPRabchilnoqrsvwxz"),
    **dict.fromkeys(("cp", "mv", "ln"), "LPRTafinprsuv"),
    **dict.fromkeys(("rm", "rmdir", "mkdir", "chmod", "chown"), "Rdfiprv"),
    **dict.fromkeys(("gzip", "gunzip", "xz", "bzip"), "cdfklqtv"),
    "curl": "#GILNOSfgijklnqsv",
    "diff": "Nabiqruwy",
    "file": "Lbiz",
    "git": "Dadfpqrv",
    "jq": "CMRSacejnrs",
    "rg": "FHLNSUcilnoqsuvwx",
    "rsync": "Pahnqruvz",
    "scp": "Cpqrv",
    "sed": "Einrsuz",
    "sort": "MRVbdfghnrsuz",
    "ssh": "ANTnqtv",
    "tar": "Jcjptvxz",
    "tee": "ai",
    "touch": "acm",
    "uniq": "cdiu",
    "unzip": "jlnopqt",
    "wget": "Ncqrv",
    "zip": "jqr",
}
_LONG_FLAG = (
    r"--(no-[\w-]+|all|cached|fail|force|hard|ignore-case|location|name-only|numeric-sort|oneline|quiet"
    r"|recursive|reverse|short|silent|staged|stat|unique|verbose)"
)
_TAKE_TWO = ("--arg", "--argjson", "--rawfile", "--slurpfile")  # jq's
_PATTERN_ADVICE = "give the parameter \"pattern: '^[^-]'\""
_ADVICE = {
    "find": 'put "./" before it',
    "git": 'put "--" before a path, or "--end-of-options" before a revision',
}


@on_script("argument-as-option")
def argument_as_option(subject: Subject, script: Script) -> Findings:
    """A text argument such as `--output=notes.txt` would be taken for an option. Quotes are no guard."""
    checked = set()
    exposed = []
    for name, use in argument_uses(subject, script):
        if _is_checked(use):
            checked.add(name)
        elif name not in checked and _is_option_position(script, use) and _may_start_with_dash(subject, name):
            exposed.append(use)
    for use in first_uses(exposed):
        program = use.site.command.invocation[0].text
        advice = _ADVICE.get(use.site.command.program, 'put "--" before it')
        message = (
            f'{program} takes a value that starts with "-" for an option; {advice}, or {_PATTERN_ADVICE}'
        )
        yield at_use(subject, use, message, is_error=False)


def _is_checked(use: Use) -> bool:
    """Whether the script looks at the form of the value here, well or not."""
    command = use.site.command
    is_match = any(word.text in ("=~", "-", '"-"') or "*" in word.text for word in command.words)
    return command.name == "case" or (command.name in ("[", "[[") and is_match)


def _is_option_position(script: Script, use: Use) -> bool:
    command, index = use.site.command, use.site.word
    # An unquoted one has its own rule.
    if not index or index >= len(command.words) or use.site.splits or not gives_value(use):
        return False
    word = command.words[index]
    if not re.fullmatch(r'"?(\$\{\w+:?\+"?)?', script.text[word.start : use.start]):
        return False
    before = [each.text for each in command.invocation if each.start < word.start]
    if not before or not _reads_options(script, before[0], command.program):
        return False
    if "--" in before or "--end-of-options" in before or before[-2:][0] in _TAKE_TWO:
        return False
    if command.program.endswith("awk") and len(before) > 1:  # its options end at its program
        return False
    last = before[-1].strip("'\"")
    flags = rf"-[{_FLAGS.get(command.program, '')}\d]+|-[A-Za-z]\d+|-.*=.*|{_LONG_FLAG}|-"
    return not last.startswith("-") or bool(re.fullmatch(flags, last))


def _reads_options(script: Script, word: str, program: str) -> bool:
    """Whether it is an installed program with options. The author's own code is let pass."""
    if re.fullmatch(_EXEMPT, program) or not re.fullmatch(r"(/[\w/]*bin/)?\w[\w+-]*", word):
        return False
    return not re.search(rf"function +{re.escape(word)}\b|\b{re.escape(word)} *\(\)", script.text)


def _may_start_with_dash(subject: Subject, name: str) -> bool:
    schema = subject.resolved(subject.properties[name])
    branches = schema["anyOf"] if isinstance(schema.get("anyOf"), list) else [{}]
    return any(_allows_dash(schema | subject.resolved(branch)) for branch in branches)


def _allows_dash(schema: JsonObject) -> bool:
    types = types_of(schema)
    # An option in an enum is one that the author chose.
    if (types and "string" not in types) or schema.keys() & {"enum", "const", "not", "allOf", "oneOf"}:
        return False
    if schema.get("format") in ("date", "date-time", "time", "duration", "uuid", "ipv4", "ipv6", "uri"):
        return False
    pattern = schema.get("pattern")
    if not isinstance(pattern, str) or "^" not in pattern:
        return True
    # Only the first character class is tried, since a whole pattern can take years.
    first = re.match(r"\^(?:\((?:\?:)?)*(\[(?:\\.|[^]\\])+\]|\\S|\.)", pattern)
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(first and re.match(first[1], "-"))
    except re.error:
        return False
