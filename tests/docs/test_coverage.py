"""The lists of fields, stages, endpoints and metrics in the docs are complete."""

import json
import re

from switchyard.definition.models import DefinitionSpec, NodeSpec
from switchyard.values.statuses import STAGES
from tests.docs.pages import DOCS, ROOT


def find_undocumented(names, page):
    text = (DOCS / page).read_text(encoding="utf-8")
    return [name for name in names if f"`{name}`" not in text]


def test_definition_fields_are_documented():
    assert find_undocumented([*DefinitionSpec.model_fields, *NodeSpec.model_fields], "definitions.md") == []


def test_stages_are_documented():
    assert find_undocumented(STAGES, "executions.md") == []


def test_endpoints_are_documented():
    paths = json.loads((ROOT / "openapi" / "openapi.json").read_bytes())["paths"]

    assert (
        find_undocumented([f"{method.upper()} {path}" for path in paths for method in paths[path]], "api.md")
        == []
    )


def test_documented_metrics_match_exported(service):
    metrics = re.findall(r"^# TYPE (\w+)", service.api.get(f"{service.url}/metrics").text, re.MULTILINE)

    assert set(re.findall(r"switchyard_\w+", (DOCS / "operations.md").read_text())) == set(metrics)
