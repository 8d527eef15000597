"""The messages and rejections of an operator's resume and cancel."""

from msgspec import Raw

from switchyard.engine.messages import Cancel, WaitResolved
from switchyard.values.errors import ConflictError
from switchyard.values.statuses import EndStatus


def require_unambiguous_wait(node: str | None, open_wait_count: int) -> None:
    if open_wait_count > 1:
        raise ConflictError(
            f"'{node}' has {open_wait_count} open waits; pass the id of one as 'wait'", "ambiguous"
        )


def create_not_waiting_error(node_or_wait: str) -> ConflictError:
    return ConflictError(f"the execution is not waiting at '{node_or_wait[:200]}'", "not_waiting")


def create_resume_message(key: str, status: EndStatus, output: bytes, actor: str) -> WaitResolved:
    """Return the message that ends the wait `key` as `status`. An empty `output` keeps the node's default."""
    code = "operator" if status == "failed" else status
    return WaitResolved(key, status, Raw(output), code, f"ended as {status} by {actor}", actor=actor)


def create_cancel_message(actor: str, reason: str | None, force: bool) -> Cancel:
    return Cancel(reason or f"cancelled by {actor}", force, actor)
