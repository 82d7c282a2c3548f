"""The variables that a handler gets."""

import re
from fnmatch import fnmatchcase

from toolrun.core.secrets import Secrets, expand, looks_secret
from toolrun.core.tool import HandlerSpec, Tool

# Nobody is there to answer an editor, a pager or a password dialog. In each list, a name overrides
# those after it; the ones in lower case are git's settings.
_EDITORS = ("GIT_SEQUENCE_EDITOR", "sequence.editor", "GIT_EDITOR", "core.editor", "VISUAL", "EDITOR")
_PAGERS = ("GIT_PAGER", "core.pager", "PAGER")
# Without these, their programs fall back on the general ones.
_SPECIFIC = (
    *("GH_EDITOR", "HGEDITOR", "JJ_EDITOR", "KUBE_EDITOR", "SUDO_EDITOR", "SVN_EDITOR", "SYSTEMD_EDITOR"),
    *("AWS_PAGER", "GH_PAGER", "MANPAGER"),
)
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}


def environment(tool: Tool, spec: HandlerSpec, secrets: Secrets) -> dict[str, str]:
    hidden = {*withheld(spec, secrets), *_SPECIFIC}
    variables = {
        name: value
        for name, value in secrets.environ.items()
        if name not in hidden and not name.startswith("ARG_") and name != "TOOL_ARGS_FILE"
    }
    _stand_in(variables, spec, _EDITORS, "false")
    _stand_in(variables, spec, _PAGERS, "cat")
    variables |= _NO_PROMPTS
    if variables.get("SSH_ASKPASS_REQUIRE") != "force":  # which is how a script is made to answer
        variables["SSH_ASKPASS"] = "false"
    variables["TOOL_DIR"] = spec.folder
    if spec.cwd:
        variables["PWD"] = spec.cwd
    return variables | own_variables(tool, spec, secrets)


def _stand_in(variables: dict[str, str], spec: HandlerSpec, names: tuple[str, ...], program: str) -> None:
    """Set the variables to `program`, but unset those that would override the handler's own choice."""
    chosen = False
    for name in reversed(names):
        if chosen:
            variables.pop(name, None)
        elif name.isupper() and variables.get(name) not in ("true", ":"):  # these wait for nobody
            variables[name] = program
        assigned = name in spec.source and re.search(rf"""\b{name}(=|["']\]? ?[=:])""", spec.source)
        chosen = chosen or name in spec.env or bool(assigned)


def own_variables(tool: Tool, spec: HandlerSpec, secrets: Secrets) -> dict[str, str]:
    """The handler's `env`, expanded. From now on, those that look secret are masked."""
    variables = {}
    for name, template in spec.env.items():
        value = expand(template, secrets.environ, f"{tool.location}: env.{name} of {tool.name}")
        if looks_secret(name, value):
            secrets.hide(name, value)
        variables[name] = value
    return variables


def withheld(spec: HandlerSpec, secrets: Secrets) -> tuple[str, ...]:
    return tuple(
        name
        for name in sorted(secrets.names)
        if name in secrets.environ
        and name not in spec.env
        and not any(fnmatchcase(name, pattern) for pattern in spec.pass_env)
    )
