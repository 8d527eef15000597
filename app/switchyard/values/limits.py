"""Resource limits for one request, definition or execution."""

from dataclasses import dataclass

MIB = 2**20


@dataclass(frozen=True, slots=True)
class Limits:
    value_bytes: int = 16 * MIB
    nesting: int = 100
    nodes: int = 2_000
    node_runs: int = 1_000_000
    history_bytes: int = 1024 * MIB
    branch_depth: int = 100
    subflow_depth: int = 20
