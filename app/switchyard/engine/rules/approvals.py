"""Validates an assignee's decision, and tallies it with the earlier decisions of the approval."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Raw

from switchyard.engine.messages import RecordAction, WaitResolved
from switchyard.engine.rules.wait_states import WaitState
from switchyard.nodes.approval import Decision, Mode
from switchyard.values.errors import ConflictError, ForbiddenError, InvalidRequestError
from switchyard.values.json import Json, encode
from switchyard.values.limits import Limits
from switchyard.values.schemas import Schema
from switchyard.values.times import format_time


class ApprovalDecision(NamedTuple):
    """The field names are the keys of an entry in the node's output `decisions`."""

    assignee: str
    decision: Decision
    comment: str | None
    data: Json
    actor: str


class DecisionResult(NamedTuple):
    # The message for the execution: a `RecordAction` if the approval stays open.
    message: WaitResolved | RecordAction
    # All decisions so far.
    encoded_decisions: bytes
    # Stored with the wait if `message` resolves it.
    receipt: bytes | None = None


def apply_decision(
    key: str,
    request: Json,
    earlier_decisions: list[Json],
    submission: ApprovalDecision,
    now: datetime,
    limits: Limits,
) -> DecisionResult:
    """Add `submission` to the open approval `key`, whose wait has `request` as its details."""
    _validate_decision(request, earlier_decisions, submission)
    decisions = [*earlier_decisions, submission._asdict() | {"at": format_time(now)}]
    if len(encoded_decisions := encode(decisions)) > limits.value_bytes:
        raise InvalidRequestError.for_field(
            "data", f"the encoded decisions would exceed the limit of {limits.value_bytes:,} bytes"
        )
    decision, actor = submission.decision, submission.actor
    if not _is_decisive(request["mode"], decision) and len(decisions) < len(request["assignees"]):
        return DecisionResult(RecordAction(decision, actor, key, decisions), encoded_decisions)
    resolution = WaitResolved(key, actor=actor, action=decision)
    if decision == "approve":
        resolution.output = Raw(encode({"decisions": decisions}))
    else:
        resolution.status, resolution.code = "rejected", "rejected"
        resolution.message = f"rejected by {submission.assignee}"
        resolution.details = {"decisions": decisions}
    return DecisionResult(resolution, encoded_decisions, decision.encode())


def require_assignee(assignees: list[str], name: str) -> None:
    if name not in assignees:
        raise ForbiddenError(f"'{name[:200]}' is not one of this approval's assignees", "not_an_assignee")


def create_not_open_error(state: WaitState, receipt: bytes | None) -> ConflictError:
    """Return the rejection of a request that found no open approval."""
    if state in ("open", "upcoming"):
        return ConflictError("this approval is not open yet", "not_open")
    if receipt:
        return ConflictError("this approval has already been decided", "already_decided")
    return ConflictError(
        "this approval is closed: it timed out, was cancelled, or its execution has failed", "not_waiting"
    )


def _validate_decision(request: Json, earlier_decisions: list[Json], submission: ApprovalDecision) -> None:
    require_assignee(request["assignees"], submission.assignee)
    if any(decision["assignee"] == submission.assignee for decision in earlier_decisions):
        raise ConflictError(f"'{submission.assignee}' has already decided", "already_decided")
    # Only an approving decision must satisfy the form.
    if request["form"] is not None and submission.decision == "approve":
        data = {} if submission.data is None else submission.data
        if issues := Schema(request["form"]).list_issues(data, ("data",)):
            raise InvalidRequestError.from_issues(issues, "invalid_data")


def _is_decisive(mode: Mode, decision: Decision) -> bool:
    """Return whether `decision` resolves the approval regardless of the remaining assignees."""
    return mode in ("first", "any" if decision == "approve" else "all")
