"""The variables that a handler gets."""

from fnmatch import fnmatchcase

from toolrun.secrets import Secrets, expand, looks_secret
from toolrun.tools.tool import HandlerSpec, Tool


def environment(tool: Tool, spec: HandlerSpec, secrets: Secrets) -> dict[str, str]:
    hidden = set(withheld(spec, secrets))
    variables = {
        name: value
        for name, value in secrets.environ.items()
        if name not in hidden and not name.startswith("ARG_") and name != "TOOL_ARGS_FILE"
    }
    variables["TOOL_DIR"] = spec.folder
    if spec.cwd:
        variables["PWD"] = spec.cwd
    return variables | own_variables(tool, spec, secrets)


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
