"""Commands that list, approve and reject open approvals."""

from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Literal
from uuid import UUID

import typer

from switchyard.cli.arguments import AsJson, Limit, create_json_option, read_json_argument
from switchyard.cli.connection import open_client
from switchyard.cli.output.times import format_relative_time
from switchyard.values.command_error import CommandError
from switchyard.values.formatting import truncate_text
from switchyard.values.terminal_text import escape_control_characters

if TYPE_CHECKING:
    from switchyard.client import Approval, Client

ApprovalId = Annotated[
    str,
    typer.Argument(metavar="ID", help="The approval's id, or that of an execution with one open approval."),
]
Assignee = Annotated[
    str | None,
    typer.Option("--as", metavar="NAME", help="The deciding assignee. Required if several are undecided."),
]
Comment = Annotated[
    str | None, typer.Option("--comment", "-m", metavar="TEXT", help="Stored with the decision.")
]


def approvals(
    assignee: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only approvals pending for this assignee.")
    ] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List the open approvals."""
    from switchyard.cli.output.terminal import print_json, print_table

    with open_client() as client:
        open_approvals = list(client.approvals(assignee=assignee, limit=limit))
    if as_json:
        return print_json(open_approvals)
    rows = (
        (
            approval.id,
            truncate_text(", ".join(approval.undecided), 40),
            format_relative_time(approval.created_at),
            truncate_text(approval.title, 100),
        )
        for approval in open_approvals
    )
    return print_table(("id", "waits for", "opened", "title"), rows, "No approval is open.")


def approve(
    id: ApprovalId,
    assignee: Assignee = None,
    comment: Comment = None,
    data: Annotated[str | None, create_json_option(description="The approval's form data")] = None,
    as_json: AsJson = False,
) -> None:
    """Approve an open approval."""
    _submit_decision(
        "approve",
        id,
        assignee,
        comment,
        None if data is None else read_json_argument(data, "--data"),
        as_json,
    )


def reject(
    id: ApprovalId, assignee: Assignee = None, comment: Comment = None, as_json: AsJson = False
) -> None:
    """Reject an open approval."""
    _submit_decision("reject", id, assignee, comment, None, as_json)


def _submit_decision(
    decision: Literal["approve", "reject"],
    id: str,
    assignee: str | None,
    comment: str | None,
    data: object,
    as_json: bool,
) -> None:
    from switchyard.cli.output.terminal import print_result

    with open_client() as client:
        approval = _find_open_approval(client, id)
        if assignee is None:
            if len(approval.undecided) > 1:
                raise CommandError(
                    escape_control_characters(
                        f"Specify the assignee with --as: {', '.join(approval.undecided)}."
                    )
                )
            [assignee] = approval.undecided
        client.decide(approval.id, assignee, decision, comment=comment, data=data)
    past_tense = "Approved" if decision == "approve" else "Rejected"
    result = {"id": approval.id, "assignee": assignee, "decision": decision}
    print_result(
        result, as_json, f"{past_tense} as {assignee}: ", (truncate_text(approval.title, 200), "bold")
    )


def _find_open_approval(client: "Client", id: str) -> "Approval":
    matches: list[Approval] = []
    # An approval id is prefixed with its execution id.
    execution_id, separator, _ = id.partition(".")
    with suppress(ValueError):
        candidates = client.approvals(execution_id=str(UUID(execution_id)))
        matches = (
            [approval for approval in candidates if approval.id == id]
            if separator
            else list(islice(candidates, 2))
        )
    if len(matches) == 1:
        return matches[0]
    reason = (
        "has several open approvals, so pass an approval id"
        if matches
        else "is not an open approval or an execution with one"
    )
    raise CommandError(escape_control_characters(f"{id} {reason}. 'switchyard approvals' lists them."))
