"""What each `--target` refuses. A rule that rests on scattered reports gives a warning, not an error."""

import re
from typing import Literal

from toolrun.core.diagnostics import quoted
from toolrun.core.names import flattened
from toolrun.lint.rule import Findings, error, finding, on_project, on_schema, on_tool, warning
from toolrun.lint.subjects import Node, Project, Subject, Target

_NAMES: dict[Target, str] = {"openai": "OpenAI", "anthropic": "Anthropic", "gemini": "Gemini"}
_NAME_LENGTHS: dict[Target, int] = {"openai": 64, "anthropic": 128, "gemini": 128}
_REFUSED_AT_ROOT: dict[str, tuple[Target, ...]] = {
    **dict.fromkeys(("anyOf", "oneOf", "allOf"), ("openai", "anthropic")),
    **dict.fromkeys(("enum", "const", "not"), ("openai",)),
}
_GEMINI_KEYWORDS = {
    *("type", "description", "title", "properties", "required", "items", "enum", "anyOf", "nullable"),
    *("default", "format", "pattern", "minimum", "maximum", "example", "propertyOrdering"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
}
_DIALECTS: tuple[Literal["openai", "anthropic"], ...] = ("openai", "anthropic")


def _who(subject: Subject, *targets: Target) -> str:
    """Those of these providers that are being checked for."""
    return " and ".join(_NAMES[target] for target in targets if target in subject.targets)


@on_tool("provider-name")
def tool_name(subject: Subject) -> Findings:
    """A tool's name is too long for a target, or starts with a character that it refuses."""
    name, place = flattened(subject.tool.name), subject.entry.body.at("name")
    if subject.tool.kind == "builtin" or not name:
        return
    strictest = min(subject.targets, key=lambda target: (_NAME_LENGTHS[target], target))
    if len(name) > (limit := _NAME_LENGTHS[strictest]):
        length = f"{quoted(name)} has {len(name)} characters and {_NAMES[strictest]} allows {limit}"
        message = f"{length}; shorten it, or the model sees it cut"
        yield finding(place, message, is_error=len(subject.tool.short_name) > limit)
    if "gemini" in subject.targets and name[0] in "0123456789-":
        yield error(place, 'Gemini needs a name that starts with a letter or "_"')


@on_tool("property-name")
def property_name(subject: Subject) -> Findings:
    """A parameter's name has characters that Anthropic or Gemini refuses."""
    if subject.targets == {"openai"} or not subject.entry.schema:
        return
    for name in subject.properties:
        place = subject.entry.schema.at("properties", name)
        if "anthropic" in subject.targets and not re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name):
            message = (
                'Anthropic allows only 1 to 64 of a-z, A-Z, 0-9, "_", "." and "-" in a parameter\'s name'
            )
            yield error(place, f"{message}; rename {quoted(name)}", key=True)
        elif "gemini" in subject.targets and not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]{0,63}", name):
            yield warning(
                place, f"Gemini documents only ASCII identifiers here; rename {quoted(name)}", key=True
            )


@on_schema("root-keyword", "$ref", *_REFUSED_AT_ROOT)
def root_keyword(node: Node) -> Findings:
    """`parameters` itself has `anyOf`, `oneOf`, `allOf` or another keyword that is refused at the root."""
    if node.parent:
        return
    for keyword in node.schema.keys() & _REFUSED_AT_ROOT.keys():
        is_refused = _who(node.subject, *_REFUSED_AT_ROOT[keyword])
        verdict = f"is refused by {is_refused}" if is_refused else "is refused by some providers"
        advice = "keep the properties optional, and state the rule in the description"
        message = f'"{keyword}" at the root {verdict}; {advice}'
        yield finding(node.at(keyword), message, is_error=bool(is_refused), key=True)
    if "$ref" in node.schema and "properties" not in node.schema:
        message = 'providers look for "properties" at the root; write them here in place of the reference'
        yield finding(node.at("$ref"), message, is_error="openai" in node.subject.targets)


@on_schema("array-items", "type")
def array_items(node: Node) -> Findings:
    """An array does not say what it holds, which OpenAI and Gemini refuse."""
    if "items" not in node.schema and "array" in node.types:
        who = _who(node.subject, "openai", "gemini")
        refusal = f" is refused by {who}" if who else " leaves the model guessing"
        message = f'an array without "items"{refusal}; say what it holds, as in "items: {{type: string}}"'
        yield finding(node.at("type"), message, is_error=bool(who))


@on_tool("gemini-schema")
def gemini_schema(subject: Subject) -> Findings:
    """A schema uses something that Gemini has been reported to refuse."""
    for node in subject.nodes if "gemini" in subject.targets else ():
        for keyword in node.schema.keys() - _GEMINI_KEYWORDS:
            advice = {"const": "use an enum of one", "$ref": "write the schema out here"}.get(
                keyword, "remove it"
            )
            yield warning(node.at(keyword), f"Gemini may refuse {quoted(keyword)}; {advice}", key=True)
        if isinstance(node.schema.get("type"), list):
            yield warning(node.at("type"), 'Gemini may refuse a list of types; give one, or use "anyOf"')
        members = node.schema.get("enum")
        if isinstance(members, list) and not all(member and isinstance(member, str) for member in members):
            message = "Gemini's enums hold only strings that are not empty; use those, or describe the values"
            yield warning(node.at("enum"), message)
        if node.parent and node.types == ["object"] and not node.schema.get("properties"):
            yield warning(node.at("type"), 'Gemini may refuse an object without "properties"; list them')


@on_project("not-strict")
def not_strict(project: Project) -> Findings:
    """`strict: true` is set on a schema that some API cannot make strict, or on too many for Anthropic."""
    subjects = [each for each in project.subjects if each.tool.strict and each.is_well_formed]
    if not subjects:
        return
    from toolrun.schema.strict.dialects import AnthropicBudget
    from toolrun.schema.strict.rewrite import NotStrict, rewrite

    budget = AnthropicBudget()
    for subject in subjects:
        flag = subject.entry.body.at("strict")
        # A run stops at either provider, so this holds whatever the targets are. Theirs is named first.
        for dialect in sorted(_DIALECTS, key=lambda name: name not in project.targets):
            try:
                strict = rewrite(subject.tool.parameters, dialect)
            except NotStrict as refusal:
                place = subject.entry.schema.at(*refusal.where) if subject.entry.schema else flag
                message = f"this cannot be strict at {_NAMES[dialect]}, because {refusal.reason}"
                message += '; change that, or delete "strict: true"'
                yield error(place, message)
                break
            if dialect == "anthropic" and dialect in project.targets and not budget.admit(strict):
                limits = "20 strict tools a request, with 24 optional and 16 union-typed parameters in all"
                yield error(flag, f'Anthropic takes {limits}, and this goes over; delete "strict: true"')


@on_tool("bad-builtin")
def bad_builtin(subject: Subject) -> Findings:
    """A built-in tool is one that the client has to execute, or looks like a function with the wrong type."""
    if not (definition := subject.tool.definition):
        return
    from toolrun.model.builtin_tools import needs_the_client

    kind, place = quoted(definition["type"]), subject.entry.body.at("type")
    schema = definition.get("parameters") or definition.get("input_schema")
    if needs_the_client(definition):
        yield error(place, f"toolrun cannot execute {kind}; write it as a function tool with a handler")
    elif definition.keys() & {"function", "custom", "tools"} or (
        isinstance(schema, dict) and "properties" in schema
    ):
        message = f"type {kind} is sent as a provider's built-in tool, but this looks like one of your own"
        yield error(place, f'{message}; write "type: function", "custom" or "namespace"')


@on_tool("long-description")
def long_description(subject: Subject) -> Findings:
    """A tool's description is over the 1,024 characters that some OpenAI-compatible gateways take."""
    if "openai" in subject.targets and (length := len(subject.tool.description)) > 1024:
        message = f"this has {length} characters and some gateways take 1024; move details to the parameters"
        yield warning(subject.entry.body.at("description"), message)
