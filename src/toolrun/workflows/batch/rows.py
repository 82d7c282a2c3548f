"""What a record's fields mean: its id, its prompt, its binds and an agent's arguments."""

import re
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any, NamedTuple

from toolrun.core.errors import UsageError
from toolrun.core.messages import JsonObject
from toolrun.core.placeholders import as_text, fill, names_in
from toolrun.core.spelling import option
from toolrun.core.tool import Tool
from toolrun.handlers.agent import PROMPT_PARAMETERS
from toolrun.schema.walk import top_level_names
from toolrun.workflows.batch.cells import argument_in
from toolrun.workflows.batch.record import (
    BadRow,
    Record,
    folded,
    key_of,
    no_field,
    parse_json,
    plain_name,
    value_at,
)
from toolrun.workflows.batch.request import RowRequest, from_messages, from_openai, from_prompt


class Row(NamedTuple):
    id: str | int
    request: RowRequest
    bind: JsonObject | None
    arguments: JsonObject  # for the agent
    input: JsonObject  # the fields that come back with its result
    is_numbered: bool  # its id is only its position
    has_prompt: bool  # a field holds its prompt


class RowReader:
    """Reads every record of one batch. An empty `id_field` numbers the rows, whatever fields they have."""

    def __init__(self, template: str | None, id_field: str | None, agent: Tool | None) -> None:
        if template is not None and not template.strip():
            raise UsageError(f"{option('prompt')} is empty")
        self._template, self._id_field = template, id_field
        self._has_agent = agent is not None
        self._placed = names_in(template or "")
        self._not_placed = set(re.findall(r"\{\{([^{}]+)\}\}", fill(template or "", {})))
        self._schema = agent.parameters if agent and agent.parameters is not PROMPT_PARAMETERS else {}
        self._parameters = sorted(top_level_names(self._schema))
        self._named = {*self._placed, *self._parameters, *filter(None, [id_field])}
        own = ["bind", *["id"] * (id_field is None), *["prompt"] * (template is None)]
        self.wanted = self._named.union(own, ["messages"] * (template is None))  # every name that it reads

    def id_of(self, record: Record) -> tuple[str | int, str | None]:
        """The id, and the field that gives it. Raises BadRow."""
        fields = record.fields
        if not (name := self._id_name(fields)):
            return record.number, None
        given = value_at(name, fields)
        if type(given) not in (str, int) or given == "":
            raise BadRow(f'"{name}" must be text or a whole number, and not empty')
        return given, key_of(name, fields)

    def read(self, record: Record, separator: str | None) -> Row:
        """With a `separator`, every value is the text of a table's cell. Raises BadRow."""
        is_cells = separator is not None
        if record.fault:
            raise BadRow(record.fault)
        fields, (row_id, id_key) = record.fields, self.id_of(record)
        self._refuse_near_bind(fields, is_cells)
        bind_key = None if "bind" in self._parameters else key_of("bind", fields)
        bind = None if bind_key is None else _structured(fields[bind_key], is_cells)
        if not isinstance(bind, dict | None):
            raise BadRow('"bind" must be an object, such as {"order_id": 42}')
        arguments = self._arguments(fields, separator)
        request, taken = self._request(fields, is_cells)
        is_own = taken or self._placed or any(key_of(name, fields) for name in self._parameters)
        if not (is_own or (bind and (request.prompt or self._has_agent))):
            raise BadRow(self._nothing_used(fields))
        rest = {name: value for name, value in fields.items() if name not in (id_key, bind_key, *taken)}
        return Row(row_id, request, bind, arguments, rest, not self._id_name(fields), bool(taken))

    def _id_name(self, fields: JsonObject) -> str | None:
        if self._id_field is not None:
            return self._id_field
        return key_of("custom_id" if _is_openai(fields) else "id", fields)

    def _request(self, fields: JsonObject, is_cells: bool) -> tuple[RowRequest, tuple[str, ...]]:
        """With the fields that it stands for."""
        if self._template is not None:
            return from_prompt(self._filled(self._template, fields)), ()
        if _is_openai(fields):
            return from_openai(fields.get("url"), fields["body"]), ("method", "url", "body")
        prompt = None if "prompt" in self._parameters else key_of("prompt", fields)
        if prompt and fields[prompt] not in (None, ""):
            return from_prompt(fields[prompt]), (prompt,)
        if "messages" not in self._parameters and (key := key_of("messages", fields)) and fields[key]:
            return from_messages(_structured(fields[key], is_cells)), (key,)
        return from_prompt("") if prompt and not self._parameters else RowRequest(), ()

    def _filled(self, template: str, fields: JsonObject) -> str:
        for name in self._not_placed:
            if (key := key_of(name, fields)) is not None:
                alike = [each for each in fields if folded(each) == folded(name)]
                is_nameable = alike == [key] and plain_name(name)
                advice = f"write it as {_placeholder(name)}" if is_nameable else "rename that field"
                raise BadRow(f"{{{{{name}}}}} is no placeholder; {advice}")
        values = {name: value_at(name, fields) for name in self._placed}
        if values and not any(as_text(value).strip() for value in values.values()):
            raise BadRow(f"every field that {option('prompt')} names is empty: {', '.join(values)}")
        return fill(template, values)

    def _arguments(self, fields: JsonObject, separator: str | None) -> JsonObject:
        arguments = {}
        for name in self._parameters:
            value = None if (key := key_of(name, fields)) is None else fields[key]
            if value is None or (separator and not value.strip()):
                continue
            arguments[name] = argument_in(value, self._schema, name, separator) if separator else value
        return arguments

    def _nothing_used(self, fields: JsonObject) -> str:
        example = _placeholder(max(fields, key=lambda name: len(as_text(fields[name])), default="field"))
        if self._parameters:
            return (
                f"none of its fields gives a value for the agent's parameters ({', '.join(self._parameters)})"
            )
        if self._template is not None:
            return (
                f"{option('prompt')} names no field, so every row would be the same; write one as {example}"
            )
        advice = f"build one, as in {option('prompt', example)}"
        if near := next((name for name in fields if _is_near(name, "prompt")), None):
            advice = f'for "{near}", did you mean "prompt"? If not, {advice}'
        return f"{no_field('prompt', fields)}; {advice}"

    def _refuse_near_bind(self, fields: JsonObject, is_cells: bool) -> None:
        """Passed through, a misspelt `bind` would leave the model free to choose those values."""
        for name in filter(_is_near_bind, fields):
            if name in self._named or name == "bind" or (is_cells and folded(name) == "bind"):
                continue
            if folded(name) in ("bind", "binds") or isinstance(_structured(fields[name], is_cells), dict):
                raise BadRow(f'unknown key "{name}"; did you mean "bind"? If not, rename it')


@lru_cache(maxsize=4096)
def _is_near(name: str, word: str) -> bool:
    return SequenceMatcher(None, folded(name), word).ratio() >= 0.75


def _is_near_bind(name: str) -> bool:
    return folded(name) in ("bindings", "binding", "bound") or (_is_near(name, "bind") and name != "kind")


def _placeholder(name: str) -> str:
    return "{{" + plain_name(name) + "}}"


def _is_openai(fields: JsonObject) -> bool:
    return "custom_id" in fields and isinstance(fields.get("body"), dict)


def _structured(value: Any, is_cell: bool) -> Any:
    """A cell holds an object or a list as JSON. What is not JSON is left for the check to name."""
    if not is_cell:
        return value
    try:
        return parse_json(value) if value.strip() else None
    except ValueError:
        return value
