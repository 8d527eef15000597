"""Error responses as RFC 9457 problem details."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Annotated, Final

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from msgspec import UNSET, Meta, Struct, UnsetType
from pydantic_core import ErrorDetails
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from switchyard.services.workflows.publishing import Remark
from switchyard.store.database import UnavailableError
from switchyard.values import validation_issues
from switchyard.values.errors import InvalidRequestError, NotFoundError, RequestError
from switchyard.values.http_body import BodyTooLargeError
from switchyard.values.json import MalformedError, TooDeepError, encode

PROBLEM_JSON: Final = "application/problem+json"
# RFC 9110's names, which Python has only from 3.13.
_TITLES: Final = {413: "Content Too Large", 422: "Unprocessable Content"}


class Problem(Struct, kw_only=True):
    """The reason why a request was rejected."""

    type: str = "about:blank"
    title: str
    status: int
    code: Annotated[str, Meta(description="A stable, machine-readable error code.")]
    detail: str
    errors: list[Remark] | UnsetType = UNSET


def get_status_title(status: int) -> str:
    return _TITLES.get(status) or HTTPStatus(status).phrase


def build_problem_response(
    status: int,
    code: str,
    detail: str,
    errors: Sequence[validation_issues.ValidationIssue] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    issues = [Remark.from_issue(error) for error in errors] or UNSET
    body = Problem(title=get_status_title(status), status=status, code=code, detail=detail, errors=issues)
    return Response(encode(body), status, headers, PROBLEM_JSON)


async def handle_exception(request: Request, error: Exception) -> Response:
    match error:
        case RequestError():
            headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else None
            return build_problem_response(error.status, error.code, str(error), error.problems, headers)
        case RequestValidationError():
            return await handle_exception(request, _convert_parameter_errors(error.errors()))
        case TooDeepError():
            return build_problem_response(400, "too_deep", str(error))
        case MalformedError():
            return build_problem_response(400, "malformed_body", str(error))
        case ClientDisconnect():
            return build_problem_response(
                400, "malformed_body", "the connection closed before the body was complete"
            )
        case BodyTooLargeError():
            return build_problem_response(413, "too_large", str(error))
        case UnavailableError():
            detail = "the database is unavailable; send the request again, with the same Idempotency-Key"
            return build_problem_response(503, "unavailable", detail, headers={"Retry-After": "1"})
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            # The router raises these two with no detail. Any other comes from a dependency or an endpoint.
            is_unrouted = (
                error.status_code in (404, 405) and error.detail == HTTPStatus(error.status_code).phrase
            )
            detail = f"no route matches this {request.method} request" if is_unrouted else str(error.detail)
            return build_problem_response(error.status_code, code, detail, headers=error.headers)
    return build_problem_response(500, "internal", "internal server error; see Switchyard's log for details")


def _convert_parameter_errors(errors: Sequence[ErrorDetails]) -> RequestError:
    """Return a 404 error if a path parameter is invalid, else a 422 error with an issue for each parameter."""
    issues = []
    for error in errors:
        location, *path = error["loc"]
        if location == "path":
            return NotFoundError(f"no resource has the {path[0]} {str(error['input'])[:100]!r}")
        issues.append(validation_issues.convert_pydantic_error({**error, "loc": tuple(path)}))
    return InvalidRequestError.from_issues(issues)


HANDLED_EXCEPTIONS: Final = (
    RequestError,
    RequestValidationError,
    MalformedError,
    ClientDisconnect,
    BodyTooLargeError,
    UnavailableError,
    HTTPException,
    Exception,
)
