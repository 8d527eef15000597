"""Guarantees of the OpenAPI document for its readers and for client generators."""

import re

import jsonschema_rs
import pytest

from switchyard.api import examples
from switchyard.api.app import create_app
from switchyard.definition.compiler import compile_definition
from switchyard.effects.registry import NODE_TYPES
from switchyard.web.problem_details import PROBLEM_JSON

DOCUMENT = create_app(None).openapi()
OPERATION_LIST = [operation for operations in DOCUMENT["paths"].values() for operation in operations.values()]
OPERATIONS = {operation["operationId"]: operation for operation in OPERATION_LIST}

parametrize_operations = pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)


def find_parts_requiring_examples(operation):
    """Yield the parts of `operation` that must have an example."""
    yield from (parameter for parameter in operation.get("parameters", ()) if parameter["in"] == "path")
    yield from operation.get("requestBody", {}).get("content", {}).values()
    for status, response in operation["responses"].items():
        for media_type, content in response.get("content", {}).items():
            if status < "300" or media_type == PROBLEM_JSON:
                yield content


def test_operation_ids_are_unique_and_stable():
    assert len(OPERATIONS) == len(OPERATION_LIST)
    # The examples hard-code the ids, independently of the route function names.
    assert {*examples.RESPONSES, *examples.REQUESTS, *examples.CONFLICTS} <= OPERATIONS.keys()


@parametrize_operations
def test_operation_has_summary_and_error_responses(operation):
    error_responses = {
        status: response for status, response in operation["responses"].items() if status >= "400"
    }

    assert re.fullmatch("[a-z]+(_[a-z]+)+", operation["operationId"])
    assert re.fullmatch(r"[A-Z].{5,70}[^.]", operation["summary"])
    assert error_responses.keys() >= ({"401", "403", "503"} if operation["security"] else {"503"})
    assert all(PROBLEM_JSON in response["content"] for response in error_responses.values())


@parametrize_operations
def test_operation_examples_match_schemas(operation):
    for part in find_parts_requiring_examples(operation):
        assert "example" in part, "add it to api/examples.py"
        schema = part["schema"] | {"components": DOCUMENT["components"]}
        jsonschema_rs.validator_for(schema, validate_formats=True).validate(part["example"])


def test_the_example_definition_compiles():
    assert not compile_definition(examples.REQUESTS["publish_workflow"], NODE_TYPES).warnings


def test_the_docs_page_loads_only_from_the_service(service):
    page = service.api.get(f"{service.url}/docs").text
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)

    assert len(links) >= 3
    for link in links:
        assert re.match("/[^/]", link)
        assert service.api.get(service.url + link).is_success
