"""The request bodies that both the API and the console accept."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from switchyard.nodes.approval import Decision
from switchyard.orchestration.execution_writer import RetryOptions, RetryOrigin
from switchyard.services.waits.approval_decisions import Approval
from switchyard.values.json import Json
from switchyard.values.statuses import normalize_status
from switchyard.web import schema_forms
from switchyard.web.body_reader import RequestBody, validate_model


class CancelBody(RequestBody):
    reason: str | None = Field(None, max_length=10_000, examples=["Ordered twice"])
    force: bool = Field(False, description="Skip the compensations (`undo`).")


class ResumeBody(RequestBody):
    node: str | None = Field(None, description="The node whose wait to resolve.", examples=["paid"])
    wait: str | None = Field(None, description="The `id` of the wait, as an alternative to `node`.")
    status: Annotated[Literal["completed", "failed", "cancelled"], BeforeValidator(normalize_status)] = (
        "completed"
    )
    output: Any = Field(None, description="The node's result, if it completes.")


class RetryBody(RequestBody):
    origin: RetryOrigin = Field(
        "stopped",
        alias="from",
        description="`stopped` repeats no completed work. `undo` reruns only the failed compensations.",
    )
    version: int | None = Field(None, ge=1, lt=2**31, description="Default: the execution's version.")
    new_idempotency_keys: bool = Field(
        False,
        description="Give each request that is repeated a new idempotency key. It may then take effect twice.",
    )

    @property
    def options(self) -> RetryOptions:
        return RetryOptions(self.origin, self.version, self.new_idempotency_keys)


class LinkDecisionBody(RequestBody):
    decision: Decision
    comment: str | None = Field(None, max_length=100_000, examples=["Within budget"])
    data: Any = Field(None, description="The values for the approval's `form`.")


def parse_decision_form(approval: Approval, submitted: dict[str, Json], max_depth: int) -> LinkDecisionBody:
    """Parse `submitted`, the fields of the form in `decision.html`."""
    comment = schema_forms.normalize_form_text(submitted.get("comment", "")) or None
    body = validate_model(LinkDecisionBody, {"decision": submitted.get("decision"), "comment": comment})
    if body.decision == "approve":
        body.data = schema_forms.read_fields(
            schema_forms.build_form_fields(approval.form, "data"), submitted, max_depth
        )
    return body
