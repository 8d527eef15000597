"""User-supplied JSON Schemas, with no file or network access and linear-time pattern matching."""

from itertools import islice
from typing import Final

import jsonschema_rs

from switchyard.values.json import Json, Path
from switchyard.values.validation_issues import ValidationIssue

MAX_VALIDATION_ISSUES: Final = 100
# A message quotes the value, which may be megabytes long. The reason is at its end.
_MAX_MESSAGE_LENGTH: Final = 300


class Schema:
    def __init__(self, document: Json) -> None:
        """Raises ValueError if `document` is not a valid schema."""
        if not isinstance(document, dict | bool):
            raise ValueError("a JSON Schema must be an object or a boolean")
        try:
            self._validator = jsonschema_rs.validator_for(
                document, offline=True, pattern_options=jsonschema_rs.RegexOptions()
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            reason = _truncate_message(str(error).partition("\n")[0])
            raise ValueError(f"not a valid JSON Schema: {reason}") from None

    def list_issues(self, value: Json, path_prefix: Path = ()) -> list[ValidationIssue]:
        if self._validator.is_valid(value):
            return []
        errors = islice(self._validator.iter_errors(value), MAX_VALIDATION_ISSUES)
        return [
            ValidationIssue((*path_prefix, *error.instance_path), _truncate_message(error.message))
            for error in errors
        ]


def _truncate_message(message: str) -> str:
    half = _MAX_MESSAGE_LENGTH // 2
    return message if len(message) <= _MAX_MESSAGE_LENGTH else f"{message[:half]} … {message[-half:]}"
