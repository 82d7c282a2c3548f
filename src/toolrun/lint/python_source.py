"""Reading a Python handler's source without importing it."""

import ast
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from toolrun.core.limits import MAX_FILE_BYTES
from toolrun.core.tool import HandlerSpec
from toolrun.handlers.python.settings import python_target

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Module(NamedTuple):
    """A parsed file or inline source."""

    names: dict[str, list[ast.AST]]  # what binds each name at the top level
    fault: SyntaxError | OSError | None = None
    statements: Sequence[ast.stmt] = ()
    words: Set[str] = frozenset()  # of its text, by which a rule can tell that it need not walk the tree


def handler_file(spec: HandlerSpec) -> str | None:
    """The file that a Python handler names, or that its module is, unless that is an installed one."""
    target = python_target(spec)
    return target.get("file") or _local_file(target.get("module"), spec)


def _local_file(module: str | None, spec: HandlerSpec) -> str | None:
    if not module or module.partition(".")[0] in sys.stdlib_module_names:
        return None
    stems = (os.path.join(folder, *module.split(".")) for folder in (spec.folder, spec.cwd or os.getcwd()))
    paths = (stem + ending for stem in stems for ending in ("/__init__.py", ".py"))
    return next(filter(os.path.isfile, paths), None)


def read_module(path: str) -> Module:
    try:
        if os.stat(path).st_size > MAX_FILE_BYTES:
            return Module({"*": []})
        if not os.path.isfile(path):
            return Module({}, OSError(0, "it is not a regular file"))
        with open(path, "rb") as file:
            return parse_module(file.read())
    except OSError as fault:
        return Module({}, fault)
    except ValueError as fault:
        return Module({}, OSError(0, str(fault)))


def parse_module(source: str | bytes) -> Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except SyntaxError as fault:
        return Module({}, fault)
    except (ValueError, RecursionError, MemoryError) as fault:
        return Module({}, SyntaxError(str(fault) or "it is nested too deeply"))
    text = source if isinstance(source, str) else source.decode(errors="replace")
    return Module(_names(tree), statements=tree.body, words=set(re.findall(r"\w+", text)))


def class_members(module: Module, name: str) -> dict[str, list[ast.AST]] | None:
    """What binds each name in a class, if that is certain: nothing is inherited or added afterwards."""
    match module.names.get(name):
        case [ast.ClassDef(bases=[], keywords=[], decorator_list=[], body=body)]:
            nodes = ast.walk(ast.Module(list(module.statements), []))
            if not any(isinstance(node, ast.Attribute) and _is_set_on(node, name) for node in nodes):
                return _names(ast.Module(body, []))
    return None


def _is_set_on(node: ast.Attribute, name: str) -> bool:
    return isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == name


def _names(tree: ast.AST) -> dict[str, list[ast.AST]]:
    names: dict[str, list[ast.AST]] = {}
    for name, node in bindings(tree):
        names.setdefault(name, []).append(node)
    return names


def bindings(tree: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, Function | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.alias):
            yield (node.asname or node.name).partition(".")[0], node
        elif isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Store) or node.id == "globals":  # which can bind any name
                yield "*" if node.id == "globals" else node.id, node
        else:
            pending.extend(ast.iter_child_nodes(node))
