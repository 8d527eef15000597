"""The clock, the random source and the published workflows of a simulation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Final
from uuid import UUID

from switchyard.definition.graph import Graph
from switchyard.engine.environment import RandomSource
from switchyard.values.limits import Limits
from switchyard.values.times import parse_time

# Fixed, so that `now()` is deterministic in tests.
START_TIME: Final = parse_time("2030-01-01T00:00:00Z").timestamp()


class SeededRandomSource:
    def __init__(self, seed: int, clock: Callable[[], float]) -> None:
        self._clock = clock
        # Separate generators, so that an additional `uuid()` does not change the timing of retries.
        self._fractions, self._identifiers = Random(seed), Random(f"identifiers {seed}")

    def generate_uuid(self) -> str:
        return str(UUID(int=self._identifiers.getrandbits(128), version=4))

    def generate_idempotency_key(self) -> str:
        return self.generate_uuid()

    def generate_execution_id(self) -> str:
        # A UUIDv7 is a timestamp in milliseconds, the version digit, and then the same layout as a UUIDv4.
        return str(UUID(f"{int(self._clock() * 1000):012x}7{self.generate_uuid()[15:]}"))

    def generate_fraction(self) -> float:
        return self._fractions.random()

    def generate_secret(self, byte_count: int) -> bytes:
        return self._identifiers.randbytes(byte_count)


@dataclass(slots=True)
class PublishedWorkflow:
    # Oldest version first.
    graphs: list[Graph] = field(default_factory=list)
    enabled: bool = True

    @property
    def version(self) -> int:
        return len(self.graphs)


class VirtualEnvironment:
    def __init__(self, limits: Limits, secrets: Mapping[str, str] | None = None, seed: int = 0) -> None:
        self.limits = limits
        self.public_url = "https://switchyard.invalid"
        self.secrets = dict(secrets or {})
        self.now = START_TIME
        self.clock: Callable[[], float] = lambda: self.now
        self.random: RandomSource = SeededRandomSource(seed, self.clock)
        self.workflows: dict[str, PublishedWorkflow] = {}

    def get_workflow_state(self, workflow: str) -> PublishedWorkflow | None:
        return self.workflows.get(workflow)

    def get_graph(self, workflow: str, version: int) -> Graph:
        return self.workflows[workflow].graphs[version - 1]
