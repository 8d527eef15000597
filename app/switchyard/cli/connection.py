"""Creates a command's API client, and converts client errors to messages with hints."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Final

from switchyard.values.command_error import CommandError
from switchyard.values.terminal_text import escape_control_characters

if TYPE_CHECKING:
    from switchyard.client import ApiError, Client

# For long-running commands: covers a server restart or upgrade.
LONG_RETRY_TIMEOUT_SECONDS: Final = 60

EXECUTION_NOT_FOUND_HINT: Final = "'switchyard executions' lists them."
WORKFLOW_NOT_FOUND_HINT: Final = "'switchyard workflows' lists them."
_URL_HINT: Final = "Check that SWITCHYARD_URL is the server's address, without /v1."


@contextmanager
def open_client(retry_timeout_seconds: float = 5, *, not_found_hint: str = "") -> Iterator["Client"]:
    """Yield a client. `not_found_hint` is appended to the message of a `not_found` error."""
    from switchyard.client import ApiError, Client, SwitchyardError, UnreachableError

    try:
        with Client(patience=retry_timeout_seconds, decimals=True) as client:
            yield client
    except ApiError as error:
        raise CommandError(
            escape_control_characters(_format_api_error(error, client.url, not_found_hint))
        ) from None
    except UnreachableError as error:
        hint = "Check that the server is running, and that SWITCHYARD_URL names it."
        raise CommandError(escape_control_characters(f"{str(error).rstrip('.')}. {hint}")) from None
    except SwitchyardError as error:
        raise CommandError(escape_control_characters(str(error))) from None
    except UnicodeEncodeError:
        raise CommandError("An argument is not valid UTF-8. Check your terminal's encoding.") from None


def _format_api_error(error: "ApiError", url: str, not_found_hint: str) -> str:
    """Format `error` with a hint that is selected by its status and code, never by its message text."""
    if error.status == 401:
        return "The server rejected the API key. Check SWITCHYARD_KEY."
    detail, hint = error.detail, ""
    if error.code == "invalid_input":
        issues = (
            f"{issue.pointer.removeprefix('/input') or '/'}: {issue.message}" for issue in error.errors[:5]
        )
        detail = "the input does not match the workflow's schema: " + "; ".join(issues).replace("/: ", "")
    elif error.code == "forbidden":
        hint = "Set SWITCHYARD_KEY to an API key with that permission."
    elif error.code == "not_found":
        hint = _URL_HINT if url.endswith("/v1") else not_found_hint
    elif error.code == "not_held":
        detail = "the execution is not paused by an operator. To resolve a wait, add --node NODE"
    elif error.code == "not_resumable":
        hint = "To restart it, add --from start."
    return f"{detail[:1].upper()}{detail[1:]}{'' if detail.endswith('?') else '.'} {hint}".rstrip()
