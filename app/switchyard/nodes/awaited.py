"""What a suspended run of each node type waits for.

This trait is keyed by name, because stored waits, history entries and API responses have only the type's
name. The module imports no config model, so that client commands can use it and still start quickly.
"""

from enum import StrEnum, auto
from typing import Final


class Awaited(StrEnum):
    CALLBACK = auto()  # or an event
    DECISION = auto()
    TIME = auto()
    WORKER = auto()
    CHILD = auto()
    ITERATIONS = auto()


# Inputs from outside the service, received through a URL that can be created before the wait opens.
EXTERNAL_INPUTS: Final = frozenset({Awaited.CALLBACK, Awaited.DECISION})

_AWAITED_BY_TYPE_NAME: Final[dict[str | None, Awaited]] = {
    "wait": Awaited.CALLBACK,
    "approval": Awaited.DECISION,
    "delay": Awaited.TIME,
    "task": Awaited.WORKER,
    "subflow": Awaited.CHILD,
    "loop": Awaited.ITERATIONS,
}


def get_awaited(type_name: str | None) -> Awaited | None:
    """Return what the type waits for. An effect node type gives None: it waits only for its next attempt."""
    return _AWAITED_BY_TYPE_NAME.get(type_name)
