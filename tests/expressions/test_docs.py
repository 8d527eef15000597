"""The expression reference is accurate and complete."""

import re
from pathlib import Path

import pytest

from switchyard.expressions.functions import SIGNATURES
from switchyard.expressions.registry import FILTERS, TESTS
from switchyard.values.json import decode
from tests.expressions.support import assert_same_json, render_template

PAGE = (Path(__file__).parents[2] / "docs" / "expressions.md").read_text(encoding="utf-8")
INPUT = decode(re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1])
EXAMPLES = [
    row.replace(r"\|", "|").removeprefix("| `").removesuffix("` |").split("` | `")
    for table in re.findall(r"\| Template \| Result \|\n.*\n((?:\|.*\n)+)", PAGE)
    for row in table.splitlines()
]


@pytest.mark.parametrize(("template", "result"), EXAMPLES)
def test_example_matches_documented_result(template, result):
    assert_same_json(render_template(template, input=INPUT), decode(result))


@pytest.mark.parametrize(
    ("heading", "names"),
    [("Filters", FILTERS.functions), ("Tests", TESTS.functions), ("Functions", SIGNATURES)],
)
def test_every_name_is_documented(heading, names):
    section = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    assert [name for name in names if f"`{name}`" not in section and f"`{name}(" not in section] == []
