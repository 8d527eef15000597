"""The reason codes in a bulk operation's `skipped`, as the CLI and the console describe them."""

from collections.abc import Mapping
from typing import Final

from switchyard.values.formatting import format_count

_DESCRIPTIONS: Final = {
    "already_ended": "already ended",
    "not_retryable": "queued, in progress, completed, or a retry of undos",
    "no_failed_undo": "no undo has failed",
    "already_retried": "already retried",
    "has_parent": "awaited by a parent; retry the parent",
    "not_resumable": "cannot resume from where it stopped; retry from the start",
    "version_not_found": "the workflow has no such version",
    "incompatible_version": "cannot resume under that version",
    "invalid_input": "the input is not valid for that version",
}


def describe_skipped(skipped: Mapping[str, int]) -> list[str]:
    """Return one line per reason. An unknown code, such as one from a newer server, is shown as it is."""
    return [
        f"{format_count(count, 'execution')} skipped: {_DESCRIPTIONS.get(reason, reason)}"
        for reason, count in skipped.items()
    ]
