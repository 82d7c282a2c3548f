"""Handlers that read a secret variable which they will not get."""

import ast
import re
from collections import defaultdict
from fnmatch import fnmatchcase

from toolrun.core.secrets import looks_secret
from toolrun.core.tool import HandlerSpec
from toolrun.handlers.python.settings import python_target
from toolrun.lint.python_source import Module, bindings, handler_file, parse_module
from toolrun.lint.rule import Findings, finding_in, finding_on_line, on_project, on_tool, warning
from toolrun.lint.subjects import Project, Subject
from toolrun.lint.variables import own_variables

# How Python, Node, Deno, Ruby, Perl, PHP, awk and jq read one, in a `#!` script or inside a command.
_READ = (
    r"""(?:(?:environ|env|ENV|ENVIRON)(?:\.(?:get|fetch)\(|[(\[{])\\?["']?"""
    r"""|(?:process\.|(?<![\w./-]))env\.|\$ENV\.|printenv +)"""
    r"([A-Z][A-Z0-9_]*)\b"
)
_WRITE = r"""\b(\w+)["']?[\]}]? *=(?!=)"""
_LOADS_ITS_OWN = r"(?i)dotenv|--env-file|\b(?:op|doppler|infisical) run\b"


def _is_withheld(spec: HandlerSpec, name: str) -> bool:
    is_given = (
        name in spec.env or name.startswith("ARG_") or any(fnmatchcase(name, each) for each in spec.pass_env)
    )
    return not is_given and looks_secret(name, "")


def _message(name: str) -> str:
    return f'${name} looks secret, so the handler will not get it; add "pass_env: [{name}]"'


@on_tool("withheld-variable")
def withheld_from_script(subject: Subject) -> Findings:
    """A script or a Python function reads a variable that looks secret, which needs `pass_env`."""
    spec, script = subject.tool.handler, subject.script
    if not spec or spec.kind != "shell":
        return
    reads = [(use.name, use.start, use.end) for use in script.uses if use.name.isupper()] if script else []
    if "env" in spec.source.lower():
        reads += [(found[1], *found.span(1)) for found in re.finditer(_READ, spec.source)]
    if not (reads := [read for read in reads if _is_withheld(spec, read[0])]):
        return
    if re.search(_LOADS_ITS_OWN, spec.source) or (
        script and any(command.name in (".", "source", "eval") for command in script.commands)
    ):
        return
    settled = own_variables(subject, script) if script else set(re.findall(_WRITE, spec.source))
    for name, start, end in reads:
        if name not in settled:
            settled.add(name)
            yield finding_in(subject.handler_at("shell"), start, end, _message(name), is_error=False)


@on_project("withheld-variable")
def withheld_from_function(project: Project) -> Findings:
    sources: dict[str, _Reads] = {}  # many tools may share one
    for subject in project.subjects:
        spec = subject.tool.handler
        if not spec or spec.kind != "python" or re.search(_LOADS_ITS_OWN, str(spec.settings.commands)):
            continue
        place, wanted = subject.handler_at("python"), python_target(spec)
        path = handler_file(spec)
        if not path and ("module" in wanted or "env" not in spec.source):
            continue
        if (key := path or spec.source) not in sources:
            sources[key] = _Reads(project.read_module(path) if path else parse_module(spec.source))
        for name, line in sources[key].of(wanted["function"].partition(".")[0]).items():
            if not _is_withheld(spec, name):
                continue
            if path:
                yield warning(place, f"at line {line}, {_message(name)}")
            else:
                yield finding_on_line(place, line, _message(name), is_error=False)


class _Reads:
    """The variables that a module reads, by the top-level name whose code reads them."""

    def __init__(self, module: Module) -> None:
        self._reads: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._mentions: defaultdict[str, set[str]] = defaultdict(set)
        self._own: set[str] = set()  # those that it sets
        self._loads_its_own = False
        for statement in module.statements if module.words & {"environ", "getenv"} else ():
            names = [name for name, _ in bindings(statement)]
            for node in ast.walk(statement):
                self._note(node, names)

    def _note(self, node: ast.AST, names: list[str]) -> None:
        if isinstance(node, ast.Name):
            for name in names:
                self._mentions[name].add(node.id)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self._loads_its_own |= "dotenv" in ast.unparse(node)
        elif isinstance(node, ast.Call | ast.Subscript | ast.Compare) and (access := _access(node)):
            variable, is_write = access
            if is_write:
                self._own.add(variable)
            for name in names:
                self._reads[name].setdefault(variable, node.lineno)

    def of(self, function: str) -> dict[str, int]:
        """Those that this function reaches, with their lines. The file's other tools may need others."""
        reached, pending = {function}, [function]
        found: dict[str, int] = {}
        while pending and not self._loads_its_own:
            name = pending.pop()
            found = self._reads[name] | found
            pending += sorted(self._mentions[name] - reached)
            reached |= self._mentions[name]
        return {variable: line for variable, line in found.items() if variable not in self._own}


def _access(node: ast.AST) -> tuple[str, bool] | None:
    """The environment variable that an expression names, and whether it sets it."""
    match node:
        case ast.Subscript(holder, ast.Constant(str(name)), context) if _last_name(holder) == "environ":
            return name, isinstance(context, ast.Store)
        case ast.Compare(ast.Constant(str(name)), _, [holder]) if _last_name(holder) == "environ":
            return name, False
        case ast.Call(function, [ast.Constant(str(name)), *_]) if _last_name(function) == "getenv":
            return name, False
        case ast.Call(ast.Attribute(holder, method), [ast.Constant(str(name)), *_]):
            return (name, method == "setdefault") if _last_name(holder) == "environ" else None
    return None


def _last_name(node: ast.AST) -> str | None:
    """`environ`, for both `environ` and `os.environ`."""
    return getattr(node, "attr", None) or getattr(node, "id", None)
