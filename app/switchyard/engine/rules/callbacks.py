"""Matches a callback's payload with its wait, and classifies a callback that resolves no open wait.

A `digest` is the fingerprint of the payload. A `receipt` is the digest that resolved the wait, if any.
"""

from typing import Literal

from switchyard.definition.graph import Node
from switchyard.engine.environment import StandaloneEnvironment
from switchyard.engine.rules.wait_states import WaitState
from switchyard.engine.standalone_evaluation import StandaloneScope, require_boolean
from switchyard.expressions import ExpressionError
from switchyard.values.errors import ConflictError, GoneError, InvalidRequestError
from switchyard.values.json import Json
from switchyard.values.validation_issues import ValidationIssue

CallbackOutcome = Literal["accepted", "repeated", "ignored"]
# The value of the wait's `when`, or the validation issues of the payload.
PayloadMatch = bool | list[ValidationIssue]


def match_payload(environment: StandaloneEnvironment, node: Node | None, payload: Json) -> PayloadMatch:
    """Match a callback or event `payload`. `node` is None if a retry's version no longer has the wait."""
    if node is None:
        return False
    if (schema := node.schemas.get("schema")) and (issues := schema.list_issues(payload)):
        return issues
    if (when := node.lazy_templates.get(("when",))) is None:
        return True
    try:
        return require_boolean(when.evaluate(StandaloneScope(environment, payload=payload)), "when")
    except ExpressionError as error:
        return [ValidationIssue((), f"the wait's 'when' failed to evaluate for this payload: {error}")]


def classify_matched_callback(state: WaitState, receipt: bytes | None, digest: bytes) -> CallbackOutcome:
    """Classify a callback that found no open wait to resolve. The caller buffers an accepted one."""
    is_gone = state not in ("upcoming", "retryable")
    return "repeated" if _is_duplicate(receipt, digest, is_gone=is_gone) else "accepted"


def classify_unmatched_callback(
    state: WaitState, receipt: bytes | None, digest: bytes, payload_match: PayloadMatch
) -> CallbackOutcome:
    """Classify a payload that the wait does not accept. A closed wait takes precedence over its issues."""
    if _is_duplicate(receipt, digest, is_gone=state == "gone"):
        return "repeated"
    if isinstance(payload_match, list):
        raise InvalidRequestError.from_issues(payload_match, "invalid_payload")
    return "ignored"


def _is_duplicate(receipt: bytes | None, digest: bytes, *, is_gone: bool) -> bool:
    """Return whether `digest` is a duplicate. Raises if it is not and the wait is resolved or closed."""
    if receipt not in (None, digest):
        raise ConflictError("this wait has already been resolved with a different body", "already_answered")
    if receipt is None and is_gone:
        raise GoneError(
            "this wait is closed: it timed out, was cancelled or was resolved another way", "wait_gone"
        )
    return receipt is not None
