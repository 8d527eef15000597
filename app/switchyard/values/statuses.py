"""Statuses, states and stages, shared by the engine, the API and the docs."""

from collections.abc import Mapping
from typing import Final, Literal, TypeAlias, get_args

EndStatus: TypeAlias = Literal["completed", "failed", "error", "cancelled", "rejected"]
Status: TypeAlias = Literal["queued", "in_progress", EndStatus]
RunStatus: TypeAlias = Literal["waiting", EndStatus]
State: TypeAlias = Literal["idle", "running", "paused", "completed", "failed", "cancelled"]
Stage: TypeAlias = Literal[
    "initiated",
    "entry",
    "entry_validate",
    "pre_validation_guard_rails",
    "pre_process",
    "process",
    "post_process",
    "post_validation_guard_rails",
    "exit",
    "completed",
    "error",
]

STATE_IDS: Final[Mapping[State, int]] = {state: number for number, state in enumerate(get_args(State))}

FINAL_STATE_BY_STATUS: Final[Mapping[str, State]] = {
    "completed": "completed",
    "failed": "failed",
    "error": "failed",
    "rejected": "failed",
    "cancelled": "cancelled",
}

STAGES: Final[tuple[Stage, ...]] = get_args(Stage)

# A stage's index equals the number of stages that a run has passed on reaching it.
ENTRY_VALIDATE: Final = STAGES.index("entry_validate")
PRE_GUARDS: Final = STAGES.index("pre_validation_guard_rails")
PROCESS: Final = STAGES.index("process")
POST_PROCESS: Final = STAGES.index("post_process")
POST_GUARDS: Final = STAGES.index("post_validation_guard_rails")
EXIT: Final = STAGES.index("exit")


def normalize_status(status: object) -> object:
    """Accept `canceled` as an alias of `cancelled`."""
    return "cancelled" if status == "canceled" else status
