"""Only `nodes/` and a type's own package may depend on the name of a node type. Other code reads a trait."""

import ast
import re
from pathlib import Path

import pytest

import switchyard
from switchyard.effects.registry import HANDLERS_BY_KIND, NODE_TYPES

PACKAGE = Path(switchyard.__file__).parent
# An expression that is the name of a node type or the kind of an effect.
TYPE_EXPRESSION = re.compile(r"(type|type\.name|type_name|kind)\b")
QUOTED_NAME = "[\"'](?:{})[\"']".format("|".join(NODE_TYPES))
TEMPLATE_COMPARISON = re.compile(rf"(?:type|type\.name|kind) (?:[=!]==?|(?:not )?in) [(\[]?{QUOTED_NAME}")
# In these files, the `kind` of a token equals the name of a node type.
UNRELATED_NAMES = {"definition/source_map.py": {"end"}, "services/auth/authorization.py": {"approval"}}


def list_type_names(node):
    """Return the node type names in a literal, or in a collection of literals."""
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return [name for element in node.elts for name in list_type_names(element)]
    return [node.value] if isinstance(node, ast.Constant) and node.value in NODE_TYPES else []


def iter_compared_names(node):
    match node:
        case ast.Compare(left, _, comparators) if TYPE_EXPRESSION.search(ast.unparse(node)):
            for operand in (left, *comparators):
                yield from list_type_names(operand)
        case ast.Match(subject, cases) if TYPE_EXPRESSION.search(ast.unparse(subject)):
            for case in cases:
                for pattern in ast.walk(case.pattern):
                    yield from list_type_names(pattern)
        # A table or a group of types, in which a name is looked up later.
        case ast.Dict(keys=elements) | ast.Tuple(elements) | ast.List(elements) | ast.Set(elements):
            names = [element.value for element in elements if isinstance(element, ast.Constant)]
            if len(names) == len(elements) > 1 and all(name in NODE_TYPES for name in names):
                yield from names


def find_comparisons(source):
    return {(node.lineno, name) for node in ast.walk(ast.parse(source)) for name in iter_compared_names(node)}


def get_allowed_names(path):
    if path.parts[0] == "nodes":
        return NODE_TYPES.keys()
    if path.parts[0] == "effects" and path.parts[1] in HANDLERS_BY_KIND:
        return {path.parts[1]}
    return UNRELATED_NAMES.get(path.as_posix(), ())


def test_python_code_compares_no_type_name():
    comparisons = [
        f"{path.relative_to(PACKAGE)}:{line}: '{name}'"
        for path in PACKAGE.rglob("*.py")
        for line, name in find_comparisons(path.read_text())
        if name not in get_allowed_names(path.relative_to(PACKAGE))
    ]
    assert comparisons == [], "declare a trait on NodeType instead"


def test_templates_and_scripts_compare_no_type_name():
    paths = [*PACKAGE.rglob("*.html"), *PACKAGE.rglob("*.js")]
    assert [path.name for path in paths if TEMPLATE_COMPARISON.search(path.read_text())] == []


@pytest.mark.parametrize(
    "source",
    [
        "node.type.name == 'loop'",
        "attempt.kind != 'http'",
        "wait.type in ('wait', 'other')",
        "node.get('type') == 'parallel'",
        "(node.type.name, port) == ('loop', 'body')",
        "KINDS = ('http', 'email')",
        "ICONS = {'http': 'globe', 'email': 'mail'}",
        "match run.type:\n    case 'loop': pass",
    ],
)
def test_comparison_is_detected(source):
    assert find_comparisons(source)
