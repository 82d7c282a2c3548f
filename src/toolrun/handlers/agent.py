"""Agents: tools whose handler is the loop."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from toolrun import yamlfile
from toolrun.core import placeholders
from toolrun.core.errors import UsageError, did_you_mean
from toolrun.core.files import read_text
from toolrun.core.messages import JsonObject
from toolrun.core.rules import Rule, parse_rule
from toolrun.core.tool import HandlerSpec, KindSettings
from toolrun.handlers.base import BadSetting, Handler, HandlerKind
from toolrun.yamlfile import Place
from toolrun.yamlfile.keys import (
    COUNT,
    DOLLARS,
    FLAG,
    MAPPING,
    NOT_NEGATIVE,
    SECONDS,
    TEXT,
    TEXT_LIST,
    Key,
    Kind,
    WrongKind,
)

if TYPE_CHECKING:
    from toolrun.handlers.job import Job

PROMPT_PARAMETERS: JsonObject = {
    "type": "object",
    "properties": {"prompt": {"type": "string", "description": "The whole task. It sees nothing else."}},
    "required": ["prompt"],
}


class AgentSettings(KindSettings):
    """An agent's file. `values` has the keys that are not attributes, as they were written."""

    has_process = False

    def __init__(self, values: JsonObject) -> None:
        if "system" in values and "system_file" in values:
            raise BadSetting("system_file", 'an agent has "system" or "system_file", not both')
        self.values = values
        self.calls = values.get("tools", [])
        self.takes_prompt = values["parameters"] is PROMPT_PARAMETERS
        self._system_file, self.system = values.get("system_file", (None, values.get("system")))
        self._schema_file, self.output_schema = values.get("output_schema", (None, None))
        self.prompt: str = values.get("prompt", "")
        self.bind: JsonObject = values.get("bind", {})
        self.rules: list[Rule] = values.get("approve", [])
        self.placed = set(self._placeholders())  # the parameters that some text has a place for

    def code_files(self, spec: HandlerSpec) -> Iterator[str]:
        return filter(None, [self._system_file, self._schema_file])

    def _placeholders(self) -> Iterator[str]:
        known = self.values["parameters"].get("properties", {})
        texts = [("prompt", self.prompt), ("system_file" if self._system_file else "system", self.system)]
        for key, text in (*texts, *(("bind", value) for value in self.bind.values())):
            for name in placeholders.names_in(text) if isinstance(text, str) else ():
                if name not in known:
                    advice = did_you_mean(name, known) or '; declare it under "parameters"'
                    raise BadSetting(key, f"{{{{{name}}}}} is no parameter of this agent{advice}")
                if self.takes_prompt and key != "prompt":
                    raise BadSetting(key, '{{prompt}} can stand only in "prompt"')
                yield name


class AgentHandler(Handler):
    def run(self, job: "Job") -> None:
        assert job.caller
        job.result.write(job.caller.converse())


def _path(value: Any, place: Place) -> str:
    folder = os.path.dirname(os.path.realpath(place.file.path))
    return os.path.join(folder, os.path.expanduser(TEXT.convert(value, place).replace("\0", "")))


def _text_file(value: Any, place: Place) -> tuple[str, str]:
    try:
        return (path := _path(value, place)), read_text(path)
    except UsageError as error:
        place.refuse(error.message, "bad-value")
        return "", ""


def _schema(value: Any, place: Place) -> tuple[str | None, JsonObject | None]:
    if isinstance(value, dict):
        return None, value
    if not isinstance(value, str):
        raise WrongKind
    file = yamlfile.read(path := _path(value, place))
    if file.diagnostics or [type(document) for document in file.documents] != [dict]:
        fault = file.diagnostics[0].message if file.diagnostics else "it must hold one JSON Schema"
        place.refuse(f"{value}: {fault}", "bad-value")
        return None, None
    return path, file.documents[0]


def _rules(value: Any, place: Place) -> list[Rule]:
    rules = []
    for index, text in enumerate(TEXT_LIST.convert(value, place)):
        try:
            rules.append(parse_rule(text))
        except UsageError as error:
            place.at(index).refuse(f"{error.message}; put a rule that has a comma in quotes", "bad-value")
            return []
    return rules


KIND = HandlerKind(
    "agent",
    {
        "parameters": Key(MAPPING, "A JSON Schema for its arguments. Default: one string, prompt."),
        "system": Key(TEXT, "Its system prompt. {{name}} stands for an argument."),
        "system_file": Key(Kind("a path", TEXT.schema, _text_file), "A file that holds the system prompt."),
        "prompt": Key(TEXT, "Its first prompt. {{name}} stands for an argument."),
        "tools": Key(TEXT_LIST, "Names or globs of the loaded tools that it may call. Default: none."),
        "approve": Key(TEXT_LIST._replace(convert=_rules), "Rules that count if the user names this agent."),
        "bind": Key(MAPPING, "Values for its tools' parameters, which the model then cannot choose."),
        "sandbox": Key(FLAG, "Confine each of its tools that has no `allow`."),
        "confirm": Key(FLAG, "A model's call to it needs approval."),
        "model": Key(TEXT, "The model, at the user's own endpoint."),
        "profile": Key(TEXT, "A profile in the user's configuration."),
        "tool_choice": Key(TEXT, "auto, required, none or a tool's name."),
        "output_schema": Key(
            Kind("a JSON Schema, or a file", {"type": ["object", "string"]}, _schema), "For its answer."
        ),
        "max_turns": Key(COUNT, "The most replies that it may take."),
        "timeout": Key(SECONDS, "Seconds for one run."),
        "max_cost": Key(DOLLARS, "Dollars for one run."),
        "token_budget": Key(COUNT, "Tokens for one run."),
        "context_window": Key(COUNT, "The most tokens in one of its requests."),
        "temperature": Key(NOT_NEGATIVE, "Sent as given."),
        "max_tokens": Key(COUNT, "The longest reply."),
        "reasoning_effort": Key(TEXT, "Sent in the API's own field for it."),
    },
    AgentSettings,
    AgentHandler,
    tool_defaults={"parameters": PROMPT_PARAMETERS},
)
