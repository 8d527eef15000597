"""Exceptions raised by the client."""

from collections.abc import Sequence

from switchyard.client.models import Remark


class SwitchyardError(Exception):
    """Base class of the client's exceptions."""


class ConfigurationError(SwitchyardError):
    """The URL or key is missing or invalid, or the URL is not a Switchyard server."""


class UnreachableError(SwitchyardError):
    """There was no response, or the service is unavailable. The request may still have taken effect."""


class ApiError(SwitchyardError):
    """The service rejected the request. `code` is a stable identifier of the cause."""

    def __init__(self, status: int, code: str, detail: str, errors: Sequence[Remark] = ()) -> None:
        super().__init__(status, code, detail, errors)
        self.status, self.code, self.detail, self.errors = status, code, detail, list(errors)

    def __str__(self) -> str:
        return self.detail
