"""Bursts of work: draining a long queue, and many timers with one deadline."""

import argparse
import asyncio
import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import median

import uvloop

from benchmarks import workloads
from benchmarks.driver import map_concurrently, open_driver
from benchmarks.harness import get_resident_mib, print_table, run_default_service
from tests.support.nodes import node

SEGMENT_COUNT = 5


async def measure_api_latency(driver, id, operation):
    """Return the median and maximum API latency, sampled until `operation` completes."""
    task, seconds = asyncio.ensure_future(operation), []
    while not task.done():
        start = time.perf_counter()
        await driver.get_execution(id)
        seconds.append(time.perf_counter() - start)
        await asyncio.sleep(0.05)
    await task
    return f"{median(seconds) * 1000:.0f} / {max(seconds) * 1000:.0f}"


def fetch_finish_times(service, workflow, count):
    rows = service.query(
        "SELECT finished_at FROM executions WHERE workflow = $1 AND status = 'completed' ORDER BY 1", workflow
    )
    assert len(rows) == count, f"only {len(rows)} have completed"
    return [timestamp for (timestamp,) in rows]


async def report_queue(service, driver, count):
    # Worst case: the planner's statistics show an empty queue, as they do after any idle period.
    service.query("VACUUM ANALYZE")
    await driver.send_request("POST", "/queue/pause")
    ids = await map_concurrently(
        lambda n: driver.start_execution("steps", workloads.build_input(n)), range(count)
    )
    await driver.send_request("POST", "/queue/resume")
    api_latency = await measure_api_latency(
        driver, ids[0], driver.wait_until_empty(*workloads.RUNNABLE_FILTERS)
    )
    times = fetch_finish_times(service, "steps", count)
    boundaries = [times[segment * (count - 1) // SEGMENT_COUNT] for segment in range(SEGMENT_COUNT + 1)]
    rates = [
        f"{count / SEGMENT_COUNT / (end - begin).total_seconds():,.0f}" for begin, end in pairwise(boundaries)
    ]
    print_table(
        f"A queue of {count:,} ten-step runs",
        ["Runs a second, in each fifth", "API latency (ms, median / max)", "Memory (MiB)"],
        [[" ".join(rates), api_latency, f"{get_resident_mib(service):.0f}"]],
    )


async def report_timers(service, driver, count):
    workflow = service.api.publish(node("sleep", "delay", {"until": "{{ input }}"}))
    deadline = datetime.now(UTC) + timedelta(seconds=5 + count / 750)
    ids = await map_concurrently(
        lambda _: driver.start_execution(workflow, deadline.isoformat()), range(count)
    )
    await driver.wait_until_empty("status=queued")
    assert datetime.now(UTC) < deadline, "the timers were due before all were set"
    await asyncio.sleep((deadline - datetime.now(UTC)).total_seconds())
    api_latency = await measure_api_latency(driver, ids[0], driver.wait_until_empty("status=in_progress"))
    times = fetch_finish_times(service, workflow, count)
    print_table(
        f"{count:,} timers with the same deadline",
        ["First and last completion after it (s)", "API latency (ms, median / max)"],
        [
            [
                " / ".join(
                    f"{(timestamp - deadline).total_seconds():.2f}" for timestamp in (times[0], times[-1])
                ),
                api_latency,
            ]
        ],
    )


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queued", type=int, default=200_000)
    parser.add_argument("--timers", type=int, default=50_000)
    arguments = parser.parse_args()
    with run_default_service() as service:
        workloads.publish_workloads(service.api)
        async with open_driver(service.url) as driver:
            await report_queue(service, driver, arguments.queued)
            await report_timers(service, driver, arguments.timers)


if __name__ == "__main__":
    uvloop.run(main())
