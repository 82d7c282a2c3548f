"""`--output-schema`: a final answer that is checked JSON."""

import json
import os
import re
from contextlib import suppress
from typing import Any

from toolrun import yamlfile
from toolrun.core.diagnostics import FileFaults
from toolrun.core.errors import UsageError
from toolrun.core.features import Feature, Features
from toolrun.core.messages import JsonObject
from toolrun.core.spelling import option
from toolrun.model.wire.base import Wire

_CONSTRAINTS = {"type", "properties", "required", "items", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}


class InvalidAnswer(Exception):
    pass


class OutputSchema:
    def __init__(self, schema: JsonObject) -> None:
        self.schema = {keyword: value for keyword, value in schema.items() if keyword != "$schema"}
        self._strict_forms: dict[str, JsonObject | None] = {}
        self.instruction = (
            "Your final answer must be JSON that matches this schema, with no other text:\n"
            + json.dumps(self.schema, ensure_ascii=False)
        )

    @classmethod
    def load(cls, source: str | JsonObject) -> "OutputSchema":
        """From a JSON or YAML file, or from the schema itself."""
        from toolrun.schema.arguments import schema_problem

        path, schema = (
            (source, _read(source)) if isinstance(source, str) else (option("output_schema"), source)
        )
        if (schema and not schema.keys() & _CONSTRAINTS) or schema.get("type") == "json_schema":
            wrapped = schema.keys() & {"schema", "json_schema"}
            hint = (
                'keep only what stands under "schema"'
                if wrapped
                else 'start it with {"type": "object", "properties": ...}'
            )
            raise UsageError(f"{path} is no JSON Schema that an answer could miss", hint)
        if problem := schema_problem(schema):
            raise UsageError(f"{path} is no valid JSON Schema: {problem}")
        return cls(schema)

    def native_form(self, wire: Wire, features: Features, has_tools: bool) -> JsonObject | None:
        """The schema for the server to enforce, if it can."""
        from toolrun.schema.strict.rewrite import NotStrict, rewrite

        # A local server that enforces a format can no longer call a tool.
        combines = not has_tools or features & {Feature.STRICT, Feature.OUTPUT_SCHEMA_WITH_TOOLS}
        if not (Feature.OUTPUT_SCHEMA in features and combines and self.schema.get("type") == "object"):
            return None
        if wire.strict_dialect not in self._strict_forms:
            self._strict_forms[wire.strict_dialect] = None
            with suppress(NotStrict):
                self._strict_forms[wire.strict_dialect] = rewrite(self.schema, wire.strict_dialect)
        return self._strict_forms[wire.strict_dialect]

    def parse(self, answer: str) -> Any:
        """The answer's value. Raises InvalidAnswer."""
        import jiter

        from toolrun.schema.arguments import check, without_strict_nulls

        fenced = re.fullmatch(r"\s*```\w*\n(.*)```\s*", answer, re.DOTALL)
        try:
            value = jiter.from_json(
                (fenced[1] if fenced else answer).encode(), allow_inf_nan=False, catch_duplicate_keys=True
            )
            json.dumps(value, allow_nan=False)  # 1e999 has become infinity
        except ValueError as error:
            raise InvalidAnswer(f"it is not JSON: {error}") from None
        if self._strict_forms.get("openai"):
            value = without_strict_nulls(self.schema, value)
        if problems := check(self.schema, value, closed=False):
            raise InvalidAnswer("; ".join(problems))
        return value


def _read(path: str) -> JsonObject:
    if not os.path.exists(path):
        hint = f"{option('output_schema')} takes a file that holds a JSON Schema"
        raise UsageError(f"there is no file {path[:200]}", hint)
    file = yamlfile.read(path)
    if file.diagnostics:
        raise FileFaults(file.diagnostics)
    if len(file.documents) != 1 or not isinstance(schema := file.documents[0], dict):
        raise UsageError(f'{path} must hold one JSON Schema, such as {{"type": "object", ...}}')
    return schema
