"""A provider's built-in tool, which is sent as written."""

import re

from toolrun.core.errors import UsageError
from toolrun.core.messages import JsonObject
from toolrun.core.secrets import Secrets, expand, looks_secret
from toolrun.core.spelling import option
from toolrun.core.tool import Tool
from toolrun.model.wire.base import Wire

_CLIENT_EXECUTED = r"apply_patch|local_shell|computer.*|browser.*|(bash|text_editor|memory|wait)_\d+"


def definition_for(tool: Tool, wire: Wire, secrets: Secrets) -> JsonObject:
    assert tool.definition
    definition, kind = dict(tool.definition), tool.definition["type"]
    if needs_the_client(definition):
        raise UsageError(
            f"{tool.location}: the built-in tool {kind} is run by the client, which toolrun cannot do",
            "write it as a function tool with a handler",
        )
    if not wire.carries(kind):
        raise UsageError(
            f"{tool.location}: this API cannot carry the built-in tool {kind}",
            f"OpenAI's built-in tools need {option('api', 'responses')}, "
            f"and Anthropic's {option('api', 'messages')}",
        )

    def filled(name: str, template: str) -> str:
        value = expand(template, secrets.environ, f"{name} in {tool.location}")
        if value.strip() and looks_secret(name, value):
            secrets.hide(name, value.split()[-1])
        return value

    if definition.get("authorization"):
        definition["authorization"] = filled("authorization", definition["authorization"])
    if definition.get("headers"):
        definition["headers"] = {name: filled(name, value) for name, value in definition["headers"].items()}
    return definition


def needs_the_client(definition: JsonObject) -> bool:
    if definition["type"] == "shell":
        environment = definition.get("environment")
        return not (isinstance(environment, dict) and str(environment.get("type")).startswith("container"))
    return definition.get("execution") == "client" or bool(re.fullmatch(_CLIENT_EXECUTED, definition["type"]))
