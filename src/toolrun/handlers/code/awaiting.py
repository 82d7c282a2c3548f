"""Finding where a script calls one of its own async functions and drops the outcome, so that nothing runs."""

import ast
import threading
import warnings

_PARSING = threading.Lock()  # the filters of warnings belong to the whole process


def dropped_call(code: str) -> str | None:
    """The first such function's name."""
    if "async" not in code:
        return None
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the interpreter will say why
        return None
    names = {node.name for node in nodes if isinstance(node, ast.AsyncFunctionDef)}
    names -= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    for node in nodes:
        match node:
            case ast.Expr(ast.Call(ast.Name(name)) | ast.ListComp(ast.Call(ast.Name(name)))) if name in names:
                return name
    return None
