"""The types that `switchyard test` uses to replace a wait or an attempt with a stub."""

from collections.abc import Callable
from typing import Annotated, ClassVar, NamedTuple, TypeAlias, TypeVar

from pydantic import BeforeValidator

from switchyard.definition.models import SpecModel
from switchyard.values.durations import Duration
from switchyard.values.json import Json, to_text

StringMap = dict[str, Annotated[str, BeforeValidator(to_text)]]


class Stub(SpecModel):
    """An entry of a test case's `answers`. A subclass adds the fields of one node type."""

    # If set, a case must stub every such node that runs. It completes the sentence "'<node>' …".
    required_reason: ClassVar[str | None] = None

    after: Duration = 0.0
    silence: bool = False


class StubbedAttempt(NamedTuple):
    """The attempt that a stub replaces. Each secret in `request` is a placeholder."""

    target: str
    # As the node type returned it. For an outbound type, `request["config"]` is the evaluated config.
    request: Json
    timeout: float


StubT = TypeVar("StubT", bound=Stub)

# Returns the attempt's output, or raises AttemptError.
StubFunction: TypeAlias = Callable[[StubT, StubbedAttempt], Json]
