"""The query parameters that filter executions."""

from datetime import UTC, datetime
from typing import Annotated
from uuid import UUID

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from switchyard.definition.models import validate_workflow_key
from switchyard.store.execution_search import ExecutionFilter, compute_error_tags, compute_label_tag
from switchyard.values.statuses import State, Status, normalize_status
from switchyard.web.pagination import DEFAULT_LIMIT, Cursor, Limit


def _validate_label(text: str) -> str:
    if ":" not in text:
        raise ValueError("write it as name:value")
    return text


def _convert_to_utc(timestamp: datetime) -> datetime:
    try:
        return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("it is out of range") from None


UtcDatetime = Annotated[datetime, AfterValidator(_convert_to_utc)]


class FilterParameters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    workflow: Annotated[str, AfterValidator(validate_workflow_key)] | None = None
    version: int | None = Field(None, ge=1, lt=2**31)
    status: Annotated[Status, BeforeValidator(normalize_status)] | None = None
    state: Annotated[State, BeforeValidator(normalize_status)] | None = None
    parent_id: UUID | None = None
    label: list[Annotated[str, AfterValidator(_validate_label)]] = Field(
        [], description="`name:value`. Repeat the parameter to require several labels."
    )
    error_code: str | None = None
    error_node: str | None = None
    retried: bool | None = None
    undo_failed: bool | None = Field(
        None, description="Whether a compensation (`undo`) has failed and has not been retried successfully."
    )
    created_after: UtcDatetime | None = None
    created_before: UtcDatetime | None = None
    finished_after: UtcDatetime | None = None
    finished_before: UtcDatetime | None = None

    def to_filter(self) -> ExecutionFilter:
        tags = [compute_label_tag(*label.split(":", 1)) for label in self.label] + compute_error_tags(
            self.error_code, self.error_node
        )
        copied_fields = FilterParameters.model_fields.keys() - {"label", "error_code", "error_node"}
        return ExecutionFilter(tags=tuple(tags), **{name: getattr(self, name) for name in copied_fields})


class PagedFilterParameters(FilterParameters):
    limit: Limit = DEFAULT_LIMIT
    cursor: Cursor = None
