"""The system's clock and random sources, which the service injects into the pure packages."""

import os
import random
import time
import uuid
from collections.abc import Callable
from typing import Final

import uuid_utils

from switchyard.engine.environment import RandomSource, StandaloneEnvironment


class _SystemRandomSource:
    def generate_uuid(self) -> str:
        # From `os.urandom`, since a workflow may use the value as a token.
        return str(uuid.uuid4())

    def generate_idempotency_key(self) -> str:
        return str(uuid_utils.uuid4())

    def generate_execution_id(self) -> str:
        return str(uuid_utils.uuid7())

    def generate_fraction(self) -> float:
        return random.random()

    def generate_secret(self, byte_count: int) -> bytes:
        return os.urandom(byte_count)


class _SystemEnvironment:
    def __init__(self) -> None:
        self.clock: Callable[[], float] = time.time
        self.random: RandomSource = _SystemRandomSource()


SYSTEM_ENVIRONMENT: Final[StandaloneEnvironment] = _SystemEnvironment()
