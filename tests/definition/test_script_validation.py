"""Publish-time validation of script code."""

import pytest

from switchyard.definition.compiler import InvalidDefinitionError, compile_definition
from switchyard.effects.registry import NODE_TYPES


def build_definition(code):
    return {"nodes": [{"id": "run", "type": "script", "config": {"code": code}}]}


@pytest.mark.parametrize(
    ("code", "line", "reason"),
    [
        ("x = 1\ntotal = (x +", 2, "SyntaxError: '(' was never closed"),
        ("if x:\n    return 1\nbreak", 3, "SyntaxError: 'break' outside loop"),
        ("class A:\n    return 1", 2, "SyntaxError: 'return' outside function"),
        ("x = '\\ud800'", 1, "the string contains a lone surrogate, which JSON cannot encode"),
        ("import json, pandas as pd", 1, "the sandbox has no module 'pandas'"),
        ("def f():\n    from urllib.parse import quote", 2, "the sandbox has no module 'urllib.parse'"),
        ("import maths", 1, "the sandbox has no module 'maths'; did you mean 'math'?"),
        ("from . import x", 1, "the sandbox has no module '.'"),
        ("from os import getenv, system", 1, "the sandbox's module 'os' has no 'system'"),
        ("try:\n    import numpy\nexcept KeyError:\n    pass", 2, "the sandbox has no module 'numpy'"),
        ("x = {'a': 1}\ndel x['a']", 2, "the sandbox does not support 'del'"),
        ("def f():\n    yield 1", 2, "the sandbox does not support 'yield'"),
    ],
)
def test_invalid_script_is_rejected_only_in_new_definition(code, line, reason):
    with pytest.raises(InvalidDefinitionError) as exc_info:
        compile_definition(build_definition(code), NODE_TYPES, max_nodes=10)
    assert exc_info.value.problems == [(("nodes", 0, "config", "code"), f"line {line} of 'code': {reason}")]
    assert list(compile_definition(build_definition(code), NODE_TYPES).nodes) == ["run"]


@pytest.mark.parametrize(
    "code",
    [
        "from __future__ import annotations\nimport os.path\nfrom math import *\nfrom decimal import Decimal",
        "try:\n    import numpy\nexcept (KeyError, ImportError):\n    numpy = None",
        "import typing\nif typing.TYPE_CHECKING:\n    import pandas",
        "import asyncio\nreturn await asyncio.sleep(0)",
    ],
)
def test_supported_script_is_accepted(code):
    assert compile_definition(build_definition(code), NODE_TYPES, max_nodes=10).nodes.keys() == {"run"}
