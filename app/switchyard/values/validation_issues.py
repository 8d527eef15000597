"""Validation issues: a message and a path into the document."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple

from pydantic_core import ErrorDetails

from switchyard.values.json import Path


class ValidationIssue(NamedTuple):
    path: Path
    message: str


def format_suggestion(unknown_name: str, known_names: Iterable[str]) -> str:
    """Return a message suffix that suggests the closest of `known_names`, if one is close."""
    matches = difflib.get_close_matches(unknown_name[:100], list(known_names), n=1)
    return f"; did you mean '{matches[0]}'?" if matches else ""


def convert_pydantic_error(error: ErrorDetails, path_prefix: Path = ()) -> ValidationIssue:
    """Convert a pydantic `error` to an issue whose message names the invalid field."""
    path = (*path_prefix, *error["loc"])
    name = next((f"'{part}'" for part in reversed(path) if isinstance(part, str)), "the document")
    match error["type"]:
        case "missing":
            message = f"{name} is required"
        case "extra_forbidden":
            message = f"unknown field {name}"
        case "value_error":
            message = f"{name}: {error['ctx']['error']}"
        case "model_type" | "dict_type":
            message = f"{name} should be an object"
        case _:
            actual = error["input"]
            message = f"{name}: {error['msg'][0].lower()}{error['msg'][1:]}"
            if isinstance(actual, str):
                message += f", not '{actual[:60]}'"
    return ValidationIssue(path, message)
