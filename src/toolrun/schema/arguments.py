"""Checking a call's arguments against any schema, and filling in its defaults."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError

from toolrun.core.messages import JsonObject
from toolrun.schema import patterns
from toolrun.schema.check_time import TooSlow, limited
from toolrun.schema.fit import Fitter, Unknown
from toolrun.schema.parsing import BadArguments, BrokenSchema, check_limits
from toolrun.schema.validator import Validator, as_2020_12, one_check
from toolrun.schema.walk import dotted, resolve, transform, walk
from toolrun.schema.wording import explain, show, unknown_name

_MAX_PROBLEMS = 10


def check(schema: JsonObject, value: Any, *, closed: bool = True) -> list[str]:
    """What is wrong with a value. If `closed`, an object that only lists `properties` takes no others."""
    try:
        with checking(schema, value):
            validator = Validator(schema)
            _require_fit(
                validator, value, Fitter(validator).fit(value).unknown if closed else [], "the value"
            )
    except BadArguments as error:
        return error.problems
    return []


def without_strict_nulls(schema: JsonObject, value: Any) -> Any:
    """The value without the nulls that stand for absent properties in the strict rewrite."""
    with suppress(BadArguments), checking(schema, value):
        return Fitter(Validator(schema), drop_nulls=True).fit(value).value
    return value  # `check` will say why


class ArgumentChecker:
    """Prepares the calls of one tool. Safe to share between threads."""

    def __init__(self, schema: JsonObject) -> None:
        self._schema = schema

    @cached_property
    def _validator(self) -> Validator:
        return Validator(self._schema)

    def prepare(self, arguments: JsonObject, strict_nulls: bool = False) -> JsonObject:
        """The arguments as the handler gets them, with defaults filled in. Raises BadArguments.

        `strict_nulls` says that the model saw the strict rewrite, in which null stands for an absent value.
        """
        with checking(self._schema, arguments):
            validator = self._validator
            given, unknown = Fitter(validator, drop_nulls=strict_nulls).fit(arguments)
            _require_fit(validator, given, unknown, "the arguments")
            filled: JsonObject = (
                Fitter(validator, defaults=True).fit(given).value if validator.has_defaults else given
            )
            if filled is given or filled == given:
                return filled
            check_limits(filled, 1)  # defaults within defaults multiply
            # Defaults that suit their own object can still break a rule further up, such as `uniqueItems`.
            return filled if validator.accepts(validator.root, filled) else dict(given)


def _require_fit(validator: Validator, value: Any, unknown: list[Unknown], whole: str) -> None:
    found = [unknown_name(*each) for each in unknown[: _MAX_PROBLEMS + 1]]
    found += [explain(error, whole) for error in validator.errors(validator.root, value)]
    problems = list(dict.fromkeys(found))
    if len(problems) > _MAX_PROBLEMS:
        problems[_MAX_PROBLEMS:] = ["there are more problems than these"]
    if problems:
        raise BadArguments(problems)


@contextmanager
def checking(schema: JsonObject, value: Any) -> Iterator[None]:
    """One check, which ends in time and raises nothing but BadArguments."""
    try:
        with limited((schema, value)), one_check():
            yield
    except TooSlow as error:
        raise BadArguments([str(error)]) from None
    except BadArguments:
        raise
    except Exception as error:  # jsonschema trusts its schema, and raises whatever a malformed one causes
        raise BrokenSchema([f"the schema cannot be applied: {_schema_fault(schema, error)}"]) from error


def _schema_fault(schema: JsonObject, error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "its references go round in a circle, or the value is nested too deep for it"
    return schema_problem(schema) or str(error)[:200]


def schema_problem(schema: JsonObject) -> str | None:
    """What keeps a schema from being applied at all."""
    for _, node in walk(schema):
        if isinstance(node.get("$ref"), str) and not resolve(schema, node["$ref"]):
            return f"$ref {show(node['$ref'])} points at nothing inside it"
        by_pattern = node.get("patternProperties")
        for pattern in (node.get("pattern"), *(by_pattern if isinstance(by_pattern, dict) else ())):
            if isinstance(pattern, str) and (reason := patterns.problem(pattern)):
                return f"the pattern {show(pattern)} is no regular expression ({reason})"
    try:
        Draft202012Validator.check_schema(transform(schema, as_2020_12), FormatChecker(formats=()))
    except SchemaError as fault:
        return f"{show(fault.instance)} is not valid at {dotted(tuple(fault.absolute_path))}"
    return None
