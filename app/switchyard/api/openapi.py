"""The parts of the OpenAPI document that are generated from the response structs and request models."""

from collections.abc import Iterable, Mapping
from typing import Any, Final

import msgspec
from pydantic import BaseModel

from switchyard.api import examples
from switchyard.web.problem_details import PROBLEM_JSON, Problem, get_status_title

_REF_TEMPLATE: Final = "#/components/schemas/{name}"
_schemas: Final[dict[str, Any]] = {}
# OpenAPI tools interpret the schema of a stream as the schema of each event.
_SSE_EVENT_SCHEMA: Final = {
    "type": "object",
    "required": ["id", "event", "data"],
    "properties": {
        "id": {"type": "string"},
        "event": {"enum": ["stage", "execution"]},
        "data": {"type": "string", "contentMediaType": "application/json"},
    },
}


def describe_responses(
    responses: Mapping[int, Any], error_statuses: Iterable[int]
) -> dict[int | str, dict[str, Any]]:
    contents = {
        status: _describe_content(response_type, "application/json")
        for status, response_type in responses.items()
    }
    for status in sorted(error_statuses):
        contents[status] = contents.get(status, {}) | _describe_content(Problem, PROBLEM_JSON)
    return {
        status: {"description": get_status_title(status)} | ({"content": content} if content else {})
        for status, content in contents.items()
    }


def describe_body(body: type[BaseModel] | Mapping[str, Any]) -> dict[str, Any]:
    """Describe a request `body`: a JSON model, or a mapping from media type to model or schema."""
    content = {}
    required = False
    for media_type, body_schema in (
        body if isinstance(body, Mapping) else {"application/json": body}
    ).items():
        if isinstance(body_schema, type) and issubclass(body_schema, BaseModel):
            schema = body_schema.model_json_schema(ref_template=_REF_TEMPLATE.format(name="{model}"))
            _schemas.update(schema.pop("$defs", {}) | {body_schema.__name__: schema})
            required |= "required" in schema
            body_schema = {"$ref": _REF_TEMPLATE.format(name=body_schema.__name__)}
        content[media_type] = {"schema": body_schema}
    return {"required": required, "content": content}


def complete_document(document: dict[str, Any]) -> dict[str, Any]:
    components = document.setdefault("components", {})
    components["schemas"] = dict(sorted((components.get("schemas", {}) | _schemas).items()))
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for operations in document["paths"].values():
        for operation in operations.values():
            _add_examples(operation)
    return document


def _add_examples(operation: dict[str, Any]) -> None:
    name = operation["operationId"]
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "path" and parameter["name"] in examples.PARAMETERS:
            parameter["example"] = examples.PARAMETERS[parameter["name"]]
    if name in examples.REQUESTS:
        for content in operation["requestBody"]["content"].values():
            content["example"] = examples.REQUESTS[name]
    for status_text, response in operation["responses"].items():
        status, contents = int(status_text), response.get("content", {})
        error_example = examples.CONFLICTS.get(name) if status == 409 else examples.ERRORS.get(status)
        if status in examples.RESPONSES.get(name, ()):
            for content in contents.values():
                content["example"] = examples.RESPONSES[name][status]
        elif error_example and PROBLEM_JSON in contents:
            code, detail = error_example
            problem = Problem(title=get_status_title(status), status=status, code=code, detail=detail)
            field_errors = {"errors": [{"pointer": "/colour", "message": detail}]} if status == 422 else {}
            contents[PROBLEM_JSON]["example"] = msgspec.to_builtins(problem) | field_errors


def _describe_content(response_type: Any, media_type: str) -> dict[str, Any]:
    if response_type is None:
        return {}
    if isinstance(response_type, tuple):
        return {
            variant_media_type: content
            for variant in response_type
            for variant_media_type, content in _describe_content(variant, media_type).items()
        }
    if isinstance(response_type, str):
        return {
            response_type: {
                "schema": _SSE_EVENT_SCHEMA if response_type == "text/event-stream" else {"type": "string"}
            }
        }
    (schema,), components = msgspec.json.schema_components([response_type], ref_template=_REF_TEMPLATE)
    _schemas.update(components)
    return {media_type: {"schema": schema}}
