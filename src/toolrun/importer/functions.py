"""Tools from Python functions: the inspector's raw schemas, tidied for people to read."""

import ast
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import docstring_parser

from toolrun.core.errors import UsageError, did_you_mean
from toolrun.core.limits import MAX_INPUT_BYTES
from toolrun.core.messages import JsonObject
from toolrun.core.secrets import Secrets, looks_secret
from toolrun.core.tool import HandlerSpec, Tool
from toolrun.handlers.dispatch import Handlers
from toolrun.handlers.python.settings import PythonSettings
from toolrun.importer.draft import Draft, free_name, refused
from toolrun.schema.walk import reachable, transform, types_of, walk

_NULL = {"type": "null"}
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_APPROVAL = r"(needs|requires?)_(approval|confirmation)"
_CHECKS = r"guardrail|validator|^auth$|partial_params"


def read_functions(path: str, source: bytes, only: str | None, folder: str) -> list[Draft]:
    try:
        tree = ast.parse(source, path)
    except (SyntaxError, ValueError):  # the inspector reports it, unless its newer Python takes it
        tree = ast.Module([], [])
    report = _inspect(path, only)
    found = report["functions"]
    targets = [function["target"] for function in found]
    if only is not None and not any(f"{target}.".startswith(f"{only}.") for target in targets):
        raise UsageError(f'{path} has no function "{only}"{did_you_mean(only, targets)}')
    defined = {node.name: node for node in tree.body if isinstance(node, _Function)}
    left_out = "" if only else _left_out(path, report, defined)
    if not found:
        hint = f"name one as {path}:NAME to import it although it is private, imported or called main"
        raise UsageError(f"{path} defines no public function", left_out or hint)
    file = os.path.relpath(os.path.realpath(path), os.path.realpath(folder))
    literals = set(_literals(tree))
    drafts = [_draft(_with_decorators(each, defined.get(each["target"])), file, literals) for each in found]
    if left_out:
        drafts[-1] = drafts[-1]._replace(notes=[*drafts[-1].notes, left_out])
    return drafts


def _left_out(path: str, report: JsonObject, defined: dict[str, _Function]) -> str:
    """A remark on the classes, the tools and the decorated functions that were passed over."""
    decorated = [name for name, node in defined.items() if node.decorator_list and name in report["unused"]]
    names = ", ".join(dict.fromkeys([*report["others"], *decorated]))
    return names and f"{path} also has {names}, left out; to import one, name it as {path}:NAME"


def _with_decorators(function: JsonObject, node: _Function | None) -> JsonObject:
    """With what `@server.tool(name=...)` says, since such a decorator may leave no trace on the function."""
    said: JsonObject = {"settings": list(function.get("settings", ()))}
    for call in node.decorator_list if node else ():
        if isinstance(call, ast.Call) and "tool" in ast.unparse(call.func).lower():
            first = [ast.keyword("name", value) for value in call.args[:1]]
            for each in [*first, *call.keywords]:
                value = each.value.value if isinstance(each.value, ast.Constant) else True
                if each.arg in ("name", "description") and isinstance(value, str):
                    said[each.arg] = value
                elif each.arg and value:
                    said["settings"].append(each.arg)
    return function | said


def _inspect(path: str, only: str | None) -> Any:
    """Importing a file runs it, so that happens where a handler would: in a process that can be killed."""
    here = os.path.dirname(os.path.abspath(__file__))
    spec = HandlerSpec(
        "python",
        "inspector.py:describe",
        here,
        PythonSettings({}),
        timeout=60,
        max_output=MAX_INPUT_BYTES,
        pass_env=("*",),
    )
    with Handlers(Secrets(os.environ)) as handlers:
        arguments = {"path": os.path.realpath(path), "only": only}
        output = handlers.run(Tool("import", handler=spec), arguments)
    if output.is_error:
        detail = re.sub(r"\n  at inspector\.py:.*", "", output.text).removeprefix("import ")
        hint = "activate the virtual environment that it needs" if "ModuleNotFoundError" in detail else None
        raise UsageError(f"loading {path} {detail}", hint)
    return json.loads(output.text)


def _literals(node: ast.AST) -> Iterator[str]:
    """A file's constants, but for those that a call such as `getenv("HOST", "localhost")` may replace."""
    if isinstance(node, ast.Constant):
        yield repr(node.value)
    elif not isinstance(node, ast.Call) or ast.unparse(node.func).lower().endswith("field"):
        for child in ast.iter_child_nodes(node):
            yield from _literals(child)


def _draft(function: JsonObject, file: str, literals: set[str]) -> Draft:
    name = function["name"]
    if "failure" in function:
        return refused(name, function["failure"])
    schema = _inlined(function["schema"] | {"description": function["doc"]})
    schema = transform(schema, lambda node: _tidied(node, literals))
    documented = schema.pop("description", None)
    description = _declared_description(function) or documented
    handler: JsonObject = {"python": f"{file}:{function['target']}"}
    if any(re.search(_APPROVAL, setting) for setting in function["settings"]):
        handler["confirm"] = True
    definition = {
        "name": name,
        "description": description,
        "parameters": schema if schema["properties"] else None,
        "handler": handler,
    }
    notes = function["notes"] + ([] if description else ["it has no docstring, so add a description"])
    if checks := sorted({setting for setting in function["settings"] if re.search(_CHECKS, setting)}):
        handler["confirm"] = True
        notes.append(f"it asks first, because toolrun does not apply its {', '.join(checks)}")
    return Draft(name, {key: value for key, value in definition.items() if value}, notes)


def _declared_description(function: JsonObject) -> str:
    """What the framework was told, unless it only copied that from the docstring."""
    declared: str = function.get("description", "")
    # CrewAI puts the schema before it, and LlamaIndex the signature.
    declared = re.sub(r"(?s)\A(Tool Name: .*?\nTool Description: |\w+\([^\n]*\n)", "", declared).strip()
    return "" if " ".join(declared.split()) in " ".join(function["doc"].split()) else declared


def _inlined(schema: JsonObject) -> JsonObject:
    """Definitions written out where they are used, except those that are recursive or large and shared."""
    definitions = {f"#/$defs/{name}": each for name, each in schema["$defs"].items()}
    uses = Counter(node.get("$ref") for _, node in walk(schema))

    def stays(reference: str, definition: JsonObject) -> bool:
        used = list(reachable(schema, definition))
        return any(node is definition for node in used) or (uses[reference] > 1 and len(used) > 8)

    taken: set[str] = set()
    kept = {
        reference: free_name(re.split("[./]", reference)[-1], taken)
        for reference, definition in definitions.items()
        if stays(reference, definition)
    }

    def inline(node: JsonObject) -> JsonObject:
        if node.get("$ref") in kept:
            return node | {"$ref": f"#/$defs/{kept[node['$ref']]}"}
        if node.get("$ref") in definitions:
            return transform(definitions[node.pop("$ref")], inline) | node
        return node

    return transform(schema | {"$defs": {kept[each]: definitions[each] for each in kept}}, inline)


def _tidied(node: JsonObject, literals: set[str]) -> JsonObject:
    for noise in ("title", "discriminator"):
        node.pop(noise, None)
    if "properties" in node:
        _apply_docstring(node)
        required = node.setdefault("required", [])
        for name, each in node["properties"].items():
            node["properties"][name] = _property(name, each, required, literals)
    return {
        key: value for key, value in node.items() if value or key not in ("required", "$defs", "description")
    }


def _apply_docstring(node: JsonObject) -> None:
    """Share a docstring out between an object and its properties."""
    doc = docstring_parser.parse(node.get("description", ""))
    node["description"] = _unwrapped(doc.description)
    for entry in doc.params:
        for name in map(str.strip, entry.arg_name.split(",")):
            if name in node["properties"] and entry.description:
                node["properties"][name]["description"] = _unwrapped(entry.description)


def _unwrapped(text: str | None) -> str:
    """Without the line breaks that only kept the source narrow."""
    return re.sub(r"(?<=\S)\n(?![\s*-]|\d+\. |>>>)", " ", (text or "").strip())


def _property(name: str, node: JsonObject, required: list[str], literals: set[str]) -> JsonObject:
    # The function would get the `Field(...)` itself for an absent argument, so one must always be passed.
    is_field = node.pop("x-field", False)
    if "default" in node and not (is_field if node["default"] is None else _is_fixed(name, node, literals)):
        del node["default"]
    if is_field and "default" not in node:
        required.append(name)
    if _NULL in node.get("anyOf", ()):
        # Leaving it out already says None, unless it has another default.
        optional = name not in required and "default" not in node
        others = [branch for branch in node["anyOf"] if branch != _NULL]
        if optional:
            node["anyOf"] = others
        if len(others) == 1 and (optional or (types_of(others[0]) and "enum" not in others[0])):
            del node["anyOf"]
            node = others[0] | node | ({} if optional else {"type": [*types_of(others[0]), "null"]})
    return node


def _is_fixed(name: str, node: JsonObject, literals: set[str]) -> bool:
    """Whether a default may be written down. One that is computed may be a secret, or today's date."""

    def is_literal(value: Any) -> bool:
        if isinstance(value, dict | list):
            return all(map(is_literal, value.values() if isinstance(value, dict) else value))
        return repr(value).removeprefix("-") in literals

    default = node["default"]
    is_secret = isinstance(default, str) and looks_secret(name, default)
    return default in node.get("enum", ()) or (not is_secret and is_literal(default))
