"""Static analysis of script code: publish-time validation, and top-level `return` statements."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Final

from switchyard.effects.script.modules import SANDBOX_MODULES
from switchyard.values.validation_issues import format_suggestion

_FILENAME: Final = "<script>"
_SURROGATE: Final = re.compile("[\ud800-\udfff]")
_SCOPE_NODE_TYPES: Final = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORT_ERRORS: Final = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
# The sandbox rejects a script that contains one of these, even in unreachable code.
_UNSUPPORTED_SYNTAX: Final = {
    ast.Delete: "del",
    ast.Yield: "yield",
    ast.YieldFrom: "yield from",
    ast.AsyncFor: "async for",
    ast.AsyncWith: "async with",
    ast.TryStar: "except*",
}

# Python would print its warnings about users' code into the service's log.
warnings.filterwarnings("ignore", module=_FILENAME)


class ScriptSyntaxError(Exception):
    def __init__(self, reason: str, line: int | None) -> None:
        super().__init__(reason)
        self.reason, self.line = reason, line


def parse_script(code: str) -> ast.Module:
    """Parse `code` into an AST. Raises ScriptSyntaxError."""
    module = _compile_source(code, ast.PyCF_ONLY_AST)
    assert isinstance(module, ast.Module)
    for node in ast.walk(module):
        # The sandbox would silently replace it with U+FFFD.
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and _SURROGATE.search(node.value):
            raise ScriptSyntaxError(
                "the string contains a lone surrogate, which JSON cannot encode", node.lineno
            )
    return module


def find_top_level_returns(module: ast.Module) -> Iterator[tuple[ast.Return, list[ast.stmt]]]:
    """Yield each `return` outside functions and classes, with the statement list that contains it."""
    pending: list[ast.AST] = [module]
    while pending:
        node = pending.pop()
        pending += (
            child
            for child in ast.iter_child_nodes(node)
            if not isinstance(child, (*_SCOPE_NODE_TYPES, ast.expr))
        )
        for field in ("body", "orelse", "finalbody"):
            block = getattr(node, field, [])
            yield from ((statement, block) for statement in block if isinstance(statement, ast.Return))


def find_script_problems(code: str) -> list[str]:
    """Return a message for each syntax error, and for each import that the sandbox lacks."""
    try:
        module = parse_script(code)
        problems = sorted(_find_unsupported_features(module))
        # compile() finds a misplaced `break` or duplicate parameter, but rejects a top-level `return`.
        for block in {id(block): block for _, block in find_top_level_returns(module)}.values():
            block[:] = [
                ast.copy_location(ast.Pass(), statement) if isinstance(statement, ast.Return) else statement
                for statement in block
            ]
        _compile_source(module, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except ScriptSyntaxError as error:
        problems = [(error.line or 1, error.reason)]
    return [f"line {line} of 'code': {reason}" for line, reason in problems]


def _compile_source(source: str | ast.Module, flags: int) -> object:
    try:
        return compile(source, _FILENAME, "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        raise ScriptSyntaxError(f"SyntaxError: {error.msg}", error.lineno) from None
    except (ValueError, RecursionError, MemoryError):
        raise ScriptSyntaxError(
            "SyntaxError: the code contains a NUL or is nested too deeply", None
        ) from None


def _find_unsupported_features(module: ast.Module) -> Iterator[tuple[int, str]]:
    guarded: set[ast.AST] = set()
    for node in ast.walk(module):  # Breadth first, so a guard comes before its imports.
        if isinstance(node, ast.Try | ast.If) and node not in guarded and _is_import_guard(node):
            guarded.update(descendant for statement in node.body for descendant in ast.walk(statement))
        elif isinstance(node, ast.Import | ast.ImportFrom) and node not in guarded:
            yield from ((node.lineno, reason) for reason in _find_missing_imports(node))
        elif isinstance(node, ast.stmt | ast.expr) and type(node) in _UNSUPPORTED_SYNTAX:
            yield node.lineno, f"the sandbox does not support '{_UNSUPPORTED_SYNTAX[type(node)]}'"


def _is_import_guard(node: ast.Try | ast.If) -> bool:
    """Return whether the script still runs if an import in the body of `node` fails."""
    if isinstance(node, ast.If):
        return getattr(node.test, "id", getattr(node.test, "attr", None)) == "TYPE_CHECKING"
    return any(
        handler.type is None
        or any(isinstance(name, ast.Name) and name.id in _IMPORT_ERRORS for name in ast.walk(handler.type))
        for handler in node.handlers
    )


def _find_missing_imports(node: ast.Import | ast.ImportFrom) -> Iterator[str]:
    names = [alias.name for alias in node.names]
    modules = names if isinstance(node, ast.Import) else ["." * node.level + (node.module or "")]
    for module in modules:
        if isinstance(node, ast.ImportFrom) and module == "__future__":
            continue
        if module not in SANDBOX_MODULES:
            yield f"the sandbox has no module '{module}'{format_suggestion(module, SANDBOX_MODULES)}"
        elif isinstance(node, ast.ImportFrom):
            for name in names:
                if name not in SANDBOX_MODULES[module] and not name.startswith(("_", "*")):
                    yield f"the sandbox's module '{module}' has no '{name}'"
