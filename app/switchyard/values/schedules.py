"""Cron expressions in a time zone.

cronsim yields the local times that match an expression. This module maps them to UTC instants across
daylight saving transitions, with the same rules for five and six fields, forwards and backwards:

- An expression with specific hours fires once per local time. An ambiguous time fires at its first
  occurrence, and a skipped time fires immediately after the transition.
- An expression that matches every hour keeps its interval, including through a repeated hour.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Final
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

# cronsim looks 50 years ahead, which from this date covers every combination of date and weekday.
_VALIDATION_START: Final = datetime(2001, 1, 1)  # noqa: DTZ001


def validate_timezone(name: str) -> str:
    if name not in _load_timezones():
        raise ValueError(f"'{name[:60]}' is not a time zone; use a name such as Europe/Berlin or UTC")
    return name


@cache
def _load_timezones() -> set[str]:
    # `localtime` depends on the host, so it could differ between replicas.
    return available_timezones() - {"localtime"}


class Schedule:
    def __init__(self, expression: str, timezone: str) -> None:
        self._expression = expression
        self._zone = ZoneInfo(validate_timezone(timezone))
        try:
            local_times = CronSim(expression, _VALIDATION_START)
        except (CronSimError, ValueError) as error:
            raise ValueError(
                f"'{expression[:100]}' is not a cron expression ({str(error).lower()}); "
                "give minute, hour, day of month, month and day of week, with seconds first if needed"
            ) from None
        if next(local_times, None) is None:
            raise ValueError(f"the cron expression '{expression[:100]}' never fires")
        self._runs_every_hour = len(local_times.hours) == 24

    def get_next_tick(self, timestamp: datetime) -> datetime:
        """Return the first tick strictly after `timestamp`, in UTC."""
        timestamp = timestamp.astimezone(UTC)
        return min(
            next(tick for tick in self._iterate_ticks(start, reverse=False) if tick > timestamp)
            for start in self._get_search_starts(timestamp)
        )

    def get_latest_tick(self, timestamp: datetime) -> datetime | None:
        """Return the last tick at or before `timestamp`, in UTC."""
        timestamp = timestamp.astimezone(UTC).replace(microsecond=0)
        candidates = (
            next(
                (
                    tick
                    for tick in self._iterate_ticks(start + timedelta(seconds=1), reverse=True)
                    if tick <= timestamp
                ),
                None,
            )
            for start in self._get_search_starts(timestamp)
        )
        return max(filter(None, candidates), default=None)

    def _get_search_starts(self, timestamp: datetime) -> set[datetime]:
        """Return the local times to search from. In a repeated hour, the nearest tick may have either fold."""
        local = timestamp.astimezone(self._zone)
        offsets = {local.replace(fold=fold).utcoffset() or timedelta() for fold in (0, 1)}
        return {timestamp.replace(tzinfo=None) + offset for offset in offsets}

    def _iterate_ticks(self, start: datetime, *, reverse: bool) -> Iterator[datetime]:
        for local_time in CronSim(self._expression, start, reverse=reverse):
            instants = self._resolve_local_time(local_time)
            if self._runs_every_hour:
                yield from sorted(instants, reverse=reverse)
                continue
            while not instants:
                local_time = local_time.replace(second=0) + timedelta(minutes=1)
                instants = self._resolve_local_time(local_time)
            yield min(instants)

    def _resolve_local_time(self, local_time: datetime) -> set[datetime]:
        """Return the UTC instants of `local_time`: one, two if it is ambiguous, or none if it is skipped."""
        first, second = (local_time.replace(tzinfo=self._zone, fold=fold).astimezone(UTC) for fold in (0, 1))
        # For a skipped time, PEP 495 gives the two in the opposite order.
        return {first, second} if first <= second else set()
