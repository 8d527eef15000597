"""Errors that reject a request. Each has a stable `code`, and implies that nothing was changed."""

from collections.abc import Sequence
from typing import ClassVar

from switchyard.values.validation_issues import ValidationIssue


class RequestError(Exception):
    status: ClassVar[int]
    code: str

    def __init__(
        self, message: str, code: str | None = None, problems: Sequence[ValidationIssue] = ()
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.problems = problems


class UnauthorizedError(RequestError):
    status, code = 401, "unauthorized"


class ForbiddenError(RequestError):
    status, code = 403, "forbidden"


class NotFoundError(RequestError):
    status, code = 404, "not_found"


class ConflictError(RequestError):
    status, code = 409, "conflict"


class GoneError(RequestError):
    status, code = 410, "gone"


class InvalidRequestError(RequestError):
    status, code = 422, "invalid_request"

    @classmethod
    def from_issues(
        cls, problems: Sequence[ValidationIssue], code: str | None = None
    ) -> "InvalidRequestError":
        suffix = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        return cls(problems[0].message + suffix, code, problems)

    @classmethod
    def for_field(cls, field: str, message: str, code: str | None = None) -> "InvalidRequestError":
        return cls.from_issues([ValidationIssue((field,), message)], code)


def create_execution_not_found_error(id: object) -> NotFoundError:
    return NotFoundError(f"there is no execution {id}")


def create_workflow_not_found_error(key: str) -> NotFoundError:
    return NotFoundError(f"there is no workflow {key[:128]!r}")
