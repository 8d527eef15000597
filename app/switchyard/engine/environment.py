"""Everything that the engine reads from outside an execution. The service and the simulation implement it."""

from collections.abc import Callable
from typing import Protocol

from switchyard.definition.graph import Graph
from switchyard.values.limits import Limits


class RandomSource(Protocol):
    def generate_uuid(self) -> str:
        """Return a UUIDv4, for `uuid()` in an expression."""

    def generate_idempotency_key(self) -> str:
        """Return a UUIDv4."""

    def generate_execution_id(self) -> str:
        """Return a UUIDv7."""

    def generate_fraction(self) -> float:
        """Return a number that is uniformly distributed in [0, 1)."""

    def generate_secret(self, byte_count: int) -> bytes: ...


class StandaloneEnvironment(Protocol):
    """The sources of time and randomness, which are all that an expression outside a turn depends on."""

    clock: Callable[[], float]
    random: RandomSource


class WorkflowState(Protocol):
    """The current version of a published workflow, and whether it can be started."""

    @property
    def version(self) -> int: ...

    @property
    def enabled(self) -> bool: ...


class Environment(StandaloneEnvironment, Protocol):
    """The services and settings that a turn depends on."""

    limits: Limits
    public_url: str
    # Secret values by name. A turn uses them only to detect secrets in data.
    secrets: dict[str, str]

    def get_workflow_state(self, workflow: str) -> WorkflowState | None:
        """Return None if `workflow` is not published. May raise to request that the caller load it."""

    def get_graph(self, workflow: str, version: int) -> Graph:
        """Return the graph of `workflow` at `version`. May raise to request that the caller load it."""
