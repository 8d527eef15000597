"""Idle resource usage, and drift in throughput, memory or queue table size under sustained load."""

import argparse
import time

import psutil
import uvloop

from benchmarks import workloads
from benchmarks.driver import open_driver
from benchmarks.harness import find_postmaster, get_resident_mib, print_table, run_default_service
from benchmarks.remote_service import run_remote_services

WORKLOAD_COUNTS = {workloads.run_steps: 6000, workloads.run_resumes: 2000, workloads.run_calls: 2000}
INTERVAL_COUNT = 5
_IDLE_SECONDS = 30


def get_table_bytes(service, *tables):
    """Return the total size of `tables`, including their indexes."""
    return service.query("SELECT sum(pg_total_relation_size(unnest))::int8 FROM unnest($1::text[])", tables)[
        0
    ][0]


def report_idle(service):
    stopwatch = workloads.Stopwatch(
        psutil.Process(service.process.pid), find_postmaster(service.database_url)
    )
    time.sleep(2)
    with stopwatch.measure():
        time.sleep(_IDLE_SECONDS)
    print_table(
        f"Idle for {_IDLE_SECONDS} s",
        ["The service's share of a core", "PostgreSQL's", "Memory (MiB)"],
        [[*(f"{cpu / stopwatch.seconds:.2%}" for cpu in stopwatch.cpu), f"{get_resident_mib(service):.0f}"]],
    )


async def report_load(service, minutes):
    rows, total, start = [], 0, time.monotonic()
    stopwatch = workloads.Stopwatch(
        psutil.Process(service.process.pid), find_postmaster(service.database_url)
    )
    async with open_driver(service.url) as driver:
        for interval in range(1, INTERVAL_COUNT + 1):
            runs, seconds, cpu = 0, 0, [0, 0, 0]
            while not runs or time.monotonic() < start + 60 * minutes * interval / INTERVAL_COUNT:
                for workload, count in WORKLOAD_COUNTS.items():
                    await workload([driver], stopwatch, count)
                    runs, seconds = runs + count, seconds + stopwatch.seconds
                    cpu = [sum(pair) for pair in zip(cpu, [*stopwatch.cpu, stopwatch.own_cpu], strict=True)]
            total += runs
            queue_table_mib = get_table_bytes(service, "inbox", "waits", "effect_outbox") / 2**20
            rows.append(
                [
                    f"{minutes * interval / INTERVAL_COUNT:g}",
                    f"{runs / seconds:,.0f}",
                    *(f"{cpu_time / runs * 1e6:.0f}" for cpu_time in cpu),
                    f"{get_resident_mib(service):.0f}",
                    f"{queue_table_mib:.1f}",
                ]
            )
    print_table(
        f"{total:,} runs: 60% of ten steps, 20% of a wait, 20% of three calls. Each result is read back. "
        "The load does the same work throughout, so its CPU time shows the machine's own drift",
        [
            "Up to minute",
            "Runs a second",
            *(f"{component} µs a run" for component in ("Service", "PostgreSQL", "Load")),
            "Memory (MiB)",
            "Queue tables (MiB)",
        ],
        rows,
    )
    print(
        f"Stored for each: {get_table_bytes(service, 'executions', 'history', 'resolved_waits') / total:,.0f} bytes"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    arguments = parser.parse_args()
    with run_remote_services() as (remote_url,), run_default_service() as service:
        workloads.publish_workloads(service.api, remote_url)
        report_idle(service)
        uvloop.run(report_load(service, arguments.minutes))


if __name__ == "__main__":
    main()
