"""Commands that pause, resume, cancel and retry executions."""

import sys
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from switchyard.cli.arguments import AsJson, ExecutionId, create_json_option, read_json_argument
from switchyard.cli.connection import EXECUTION_NOT_FOUND_HINT, open_client
from switchyard.cli.filters import add_filter_options
from switchyard.values.command_error import CommandError
from switchyard.values.formatting import format_count
from switchyard.values.skip_reasons import describe_skipped

if TYPE_CHECKING:
    from switchyard.client import BulkCount, Client, Filters

OptionalId = Annotated[
    str | None, typer.Argument(metavar="[ID]", help="The execution's id. Omit it to use filters.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="With filters: skip the confirmation prompt.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="With filters: only count the matches.")]
ExpectedCount = Annotated[
    int | None,
    typer.Option(min=0, metavar="N", help="With filters: change nothing if it would apply to more than N."),
]


def pause(id: ExecutionId, as_json: AsJson = False) -> None:
    """Pause an execution, so that no further node starts."""
    from switchyard.cli.output.terminal import print_result

    with open_client(not_found_hint=EXECUTION_NOT_FOUND_HINT) as client:
        print_result(client.pause(id), as_json, f"Paused {id}")


def resume(
    id: ExecutionId,
    node: Annotated[
        str | None, typer.Option("--node", metavar="NODE", help="Resolve this node's wait.")
    ] = None,
    wait: Annotated[
        str | None, typer.Option(metavar="ID", help="Resolve this wait, if the node has several.")
    ] = None,
    status: Annotated[
        Literal["completed", "failed", "cancelled"] | None,
        typer.Option(help="The status to resolve the wait with. Default: completed."),
    ] = None,
    output: Annotated[str | None, create_json_option(description="The node's result")] = None,
    as_json: AsJson = False,
) -> None:
    """Resume a paused execution, or resolve a wait manually."""
    from msgspec import UNSET

    from switchyard.cli.output.terminal import print_result

    value = UNSET if output is None else read_json_argument(output, "--output")
    with open_client(not_found_hint=EXECUTION_NOT_FOUND_HINT) as client:
        execution = client.resume(id, node=node, wait=wait, status=status, output=value)
    print_result(execution, as_json, f"Resolved the wait {node or wait}" if node or wait else f"Resumed {id}")


@add_filter_options
def cancel(
    filters: "Filters",
    id: OptionalId = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Recorded in the history.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Skip compensation (undo).")] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    expected_count: ExpectedCount = None,
    as_json: AsJson = False,
) -> None:
    """Cancel an execution, or all that match filters."""
    from switchyard.cli.output.terminal import print_result

    _require_id_or_filters(id, filters, dry_run, expected_count)
    with open_client(not_found_hint=EXECUTION_NOT_FOUND_HINT) as client:
        if id is None:
            _run_bulk_operation(
                client,
                ("Cancel", "Cancelled"),
                partial(client.cancel_many, reason=reason, force=force),
                filters,
                yes=yes,
                dry_run=dry_run,
                expected_count=expected_count,
                as_json=as_json,
            )
        else:
            execution = client.cancel(id, reason, force=force)
            print_result(
                execution,
                as_json,
                f"Cancelled {id}" if execution.ended else f"Cancelling {id}: compensation is running",
            )


@add_filter_options
def retry(
    filters: "Filters",
    id: OptionalId = None,
    from_: Annotated[
        Literal["stopped", "start", "undo"],
        typer.Option(
            "--from", help="Resume where it stopped, restart, or rerun only the failed compensations."
        ),
    ] = "stopped",
    to_version: Annotated[
        int | None, typer.Option(metavar="N", help="Retry with this version of the workflow.")
    ] = None,
    new_idempotency_keys: Annotated[
        bool,
        typer.Option(
            "--new-idempotency-keys",
            help="Send retried calls with new idempotency keys. A remote service may process them twice.",
        ),
    ] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    expected_count: ExpectedCount = None,
    as_json: AsJson = False,
) -> None:
    """Retry a failed execution, or all that match filters."""
    from switchyard.cli.output.terminal import print_result

    _require_id_or_filters(id, filters, dry_run, expected_count)
    with open_client(not_found_hint=EXECUTION_NOT_FOUND_HINT if to_version is None else "") as client:
        if id is None:
            _run_bulk_operation(
                client,
                ("Retry", "Retried"),
                partial(
                    client.retry_many,
                    from_=from_,
                    version=to_version,
                    new_idempotency_keys=new_idempotency_keys,
                ),
                filters,
                yes=yes,
                dry_run=dry_run,
                expected_count=expected_count,
                as_json=as_json,
            )
        else:
            execution = client.retry(
                id, from_=from_, version=to_version, new_idempotency_keys=new_idempotency_keys
            )
            print_result(execution, as_json, f"Retrying as {execution.id}")


def _require_id_or_filters(
    id: str | None, filters: "Filters", dry_run: bool, expected_count: int | None
) -> None:
    if (id is None) == (not filters):
        raise CommandError("Pass either an execution id or filters such as --workflow KEY.")
    if id is not None and (dry_run or expected_count is not None):
        option = "--dry-run" if dry_run else "--expected-count"
        raise CommandError(f"{option} requires filters. Omit it, or pass filters instead of an id.")


def _run_bulk_operation(
    client: "Client",
    verbs: tuple[str, str],
    operation: Callable[..., "BulkCount"],
    filters: "Filters",
    *,
    yes: bool,
    dry_run: bool,
    expected_count: int | None,
    as_json: bool,
) -> None:
    """Count, confirm and run `operation`: `Client.cancel_many` or `retry_many` with its options bound."""
    from switchyard.cli.output.terminal import print_result, print_stderr, stderr_console

    verb, past_tense = verbs
    # Exclude executions created while the prompt is open: they were not counted.
    if "created_before" not in filters:
        for newest in client.executions(limit=1, **filters):
            filters["created_before"] = newest.created_at + timedelta(microseconds=1)
    count = operation(filters, dry_run=True, expected_count=expected_count)
    count_text = format_count(count, "execution")
    printed_skips: dict[str, int] = {}
    if not count:
        summary = (
            f"No matching execution can be {past_tense.lower()}" if count.skipped else "No execution matches"
        )
    elif dry_run:
        summary = f"Would {verb.lower()} {count_text}"
    else:
        if yes:
            print_stderr(f"{count_text} to {verb.lower()}")
        else:
            _print_skipped(count.skipped)
            if not _prompt_confirmation(f"{verb} {count_text}?"):
                raise CommandError(f"Nothing was {past_tense.lower()}. In a script, add --yes.")
            expected_count, printed_skips = count, count.skipped
        with stderr_console.status(f"Processing {count_text}"):
            count = operation(filters, expected_count=expected_count)
        summary = f"{past_tense} {format_count(count, 'execution')}"
    print_result({"count": int(count), "skipped": count.skipped}, as_json, summary)
    if not as_json and count.skipped != printed_skips:
        _print_skipped(count.skipped)


def _print_skipped(skipped: dict[str, int]) -> None:
    from switchyard.cli.output.terminal import print_stderr

    for line in describe_skipped(skipped):
        print_stderr((line, "yellow"))


def _prompt_confirmation(question: str) -> bool:
    # Not `typer.confirm`, which writes to standard output.
    typer.echo(f"{question} [y/N] ", nl=False, err=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
