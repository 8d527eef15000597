"""The schema of a test file."""

from typing import Annotated, Any, Final, Literal

from pydantic import BeforeValidator, Field

from switchyard.definition.models import SpecModel
from switchyard.effects.registry import HANDLERS_BY_KIND
from switchyard.effects.stub import StringMap, Stub
from switchyard.nodes.awaited import Awaited
from switchyard.nodes.base import NodeType
from switchyard.values.json import Json
from switchyard.values.statuses import RunStatus, Status


def _ensure_list(value: Json) -> Json:
    return value if isinstance(value, list) else [value]


class WaitStub(Stub):
    output: Any = None


class ApprovalStub(Stub):
    approve: Annotated[list[str], BeforeValidator(_ensure_list)] = Field([])
    reject: Annotated[list[str], BeforeValidator(_ensure_list)] = Field([])
    comment: str | None = None
    data: Any = None


class TaskStub(Stub):
    output: Any = None
    fail: str | None = None
    retryable: bool = True


_STUB_MODELS_BY_AWAITED: Final[dict[Awaited | None, type[Stub]]] = {
    Awaited.CALLBACK: WaitStub,
    Awaited.DECISION: ApprovalStub,
    Awaited.WORKER: TaskStub,
}


def get_stub_model(node_type: NodeType) -> type[Stub] | None:
    """Return the model of the stubs of `node_type`, or None if it cannot be stubbed."""
    handler = HANDLERS_BY_KIND.get(node_type.name)
    return handler.stub_model if handler else _STUB_MODELS_BY_AWAITED.get(node_type.awaits)


# A stub's fields depend on its node's type, so they are validated after the definitions are loaded.
RawStubsByNode = dict[
    str, Annotated[list[dict[str, Any]], Field(min_length=1), BeforeValidator(_ensure_list)]
]


class ExpectedRun(SpecModel):
    runs: int | None = None
    status: RunStatus | None = None
    port: str | None = None
    attempts: int | None = None
    input: Any = None
    output: Any = None
    error: Any = None


class Expectation(SpecModel):
    status: Literal[Status, "refused", "ignored"] = "completed"
    path: list[str] = Field([])
    output: Any = None
    output_has: Any = None
    error: dict[str, Any] = Field({})
    waiting: list[str] = Field([])
    labels: StringMap = Field({})
    nodes: dict[str, ExpectedRun] = Field({})


class Case(SpecModel):
    name: str
    input: Any = Field(default_factory=dict)
    trigger: dict[str, Any] = Field({})
    answers: RawStubsByNode = Field({})
    expect: Expectation = Field(default_factory=Expectation)


class SuiteSpec(SpecModel):
    workflow: str | None = None
    uses: dict[str, str] = Field({})
    answers: RawStubsByNode = Field({})
    cases: list[Case] = Field(min_length=1)
