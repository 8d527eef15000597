"""In-flight calls and tasks. Nothing is sent: the simulation's driver supplies their results."""

from collections import defaultdict, deque
from typing import NamedTuple

from switchyard.engine.commands import RateLimit, ScheduleCall, ScheduleTask
from switchyard.engine.messages import TimerFired, WaitResolved
from switchyard.engine.rules import calls


class Attempt(NamedTuple):
    command: ScheduleCall | ScheduleTask
    # A task is claimed immediately. A call may be delayed by its rate limit.
    starts_at: float

    @property
    def key(self) -> str:
        return self.command.key

    @property
    def deadline(self) -> float | None:
        return None if self.command.timeout is None else self.starts_at + self.command.timeout

    @property
    def timeout_message(self) -> WaitResolved | TimerFired:
        if isinstance(self.command, ScheduleTask):
            return TimerFired(self.key)
        return calls.create_timeout_message(self.key, self.command.timeout)


class RateLimiter:
    def __init__(self) -> None:
        self._start_times: defaultdict[str, deque[float]] = defaultdict(deque)

    def reserve_slot(self, rate: RateLimit, now: float) -> float:
        """Reserve and return the earliest start time that `rate` allows."""
        starts = self._start_times[rate.key]
        start = now if len(starts) < rate.limit else max(now, starts.popleft() + rate.per)
        starts.append(start)
        return start
