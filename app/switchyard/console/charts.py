"""Chart geometry, in percent: finished executions over time, and an execution's timeline."""

import time
from collections import Counter
from datetime import datetime
from typing import Final, NamedTuple

from switchyard.console.pagination import PageRange
from switchyard.services.executions.run_index import RunIndex, RunSummary
from switchyard.services.monitoring.overview import StatusHistogram

# Bottom to top. Failures are next to the axis, where they are easiest to compare.
_STACK_ORDER: Final = ("failed", "error", "rejected", "cancelled", "completed")
_TIMELINE_PAGE_SIZE: Final = 20


class Segment(NamedTuple):
    status: str
    execution_count: int
    top: float
    height: float


class Column(NamedTuple):
    since: datetime
    segments: list[Segment]


class Chart(NamedTuple):
    columns: list[Column]
    # Execution count at the top of the y axis.
    scale: int
    totals: dict[str, int]


class TimelineBar(NamedTuple):
    summary: RunSummary
    seconds: float
    left: float
    width: float


class Timeline(NamedTuple):
    page: PageRange
    bars: list[TimelineBar]
    seconds: float


def build_status_chart(histogram: StatusHistogram) -> Chart:
    scale = _round_axis_maximum(max(counts.total() for counts in histogram.counts))
    columns = []
    for bucket_index, counts in enumerate(histogram.counts):
        segments, top = [], 100.0
        for status in filter(counts.get, _STACK_ORDER):
            height = 100 * counts[status] / scale
            top -= height
            segments.append(Segment(status, counts[status], top, height))
        columns.append(Column(histogram.since + bucket_index * histogram.step, segments))
    totals = sum(histogram.counts, Counter[str]())
    return Chart(
        columns, scale, {status: totals[status] for status in reversed(_STACK_ORDER) if totals[status]}
    )


def build_timeline(index: RunIndex, offset: int) -> Timeline:
    """Return the page of node runs that contains `offset`, with a time axis that spans only that page."""
    page = PageRange.from_offset(offset, len(index), _TIMELINE_PAGE_SIZE)
    summaries, now = [index.get_summary(run) for run in range(page.start, page.stop)], time.time()
    intervals = [
        (summary.started_at, max(summary.finished_at or now, summary.started_at)) for summary in summaries
    ]
    earliest_start = min((start for start, _ in intervals), default=0)
    total_seconds = max((end - earliest_start for _, end in intervals), default=0)
    scale = 99 / (total_seconds or 1)
    bars = [
        # Most node runs take microseconds, so a minimum width keeps them visible.
        TimelineBar(summary, end - start, (start - earliest_start) * scale, max((end - start) * scale, 1))
        for summary, (start, end) in zip(summaries, intervals, strict=True)
    ]
    return Timeline(page, bars, total_seconds)


def _round_axis_maximum(count: int) -> int:
    """Round `count` up to an even multiple of a power of ten, so that the axis midpoint is an integer."""
    unit: int = 10 ** (len(str(count)) - 1)
    return next(step * unit for step in (2, 4, 6, 8, 10) if step * unit >= count)
