"""Throughput, latency and CPU time of the standard workloads and, with --dbos, the same for DBOS."""

import argparse
from collections import defaultdict
from contextlib import AsyncExitStack, ExitStack, contextmanager
from statistics import median, quantiles

import psutil
import uvloop

from benchmarks import workloads
from benchmarks.dbos.launcher import run_dbos
from benchmarks.driver import open_driver
from benchmarks.harness import find_postmaster, print_table, run_postgres
from benchmarks.remote_service import run_remote_services
from tests.support.service import run_service

RATE_WORKLOADS = {
    "10-step runs a second": workloads.run_steps,
    "Resumes a second": workloads.run_resumes,
    "3-call runs a second": workloads.run_calls,
}
# Sized so that each workload takes a few seconds.
SWITCHYARD_COUNTS = dict(zip(RATE_WORKLOADS, (15_000, 10_000, 6000), strict=True))
DBOS_COUNTS = dict(zip(RATE_WORKLOADS, (900, 1500, 1600), strict=True))
LOOP_ITEMS = 10_000


@contextmanager
def run_switchyard(database_url, remote_url, replicas=1):
    """Yield the URLs and the processes."""
    with ExitStack() as stack:
        scheduler = "shared" if replicas > 1 else None
        services = [
            stack.enter_context(run_service(database_url, scheduler=scheduler)) for _ in range(replicas)
        ]
        workloads.publish_workloads(services[0].api, remote_url)
        yield (
            [service.url for service in services],
            [psutil.Process(service.process.pid) for service in services],
        )


async def measure_target(urls, processes, database, counts, samples):
    """Append one sample per metric to `samples`."""
    stopwatch = workloads.Stopwatch(database, *processes)
    async with AsyncExitStack() as stack:
        drivers = [await stack.enter_async_context(open_driver(url)) for url in urls]
        await workloads.run_steps(drivers, stopwatch, 100)
        for name, workload in RATE_WORKLOADS.items():
            await workload(drivers, stopwatch, counts[name])
            samples[name].append(counts[name] / stopwatch.seconds)
            samples[name, "database"].append(stopwatch.cpu[0] / counts[name])
            samples[name, "service"].append(sum(stopwatch.cpu[1:]) / counts[name])
        percentiles = quantiles(await workloads.measure_latencies(drivers[0], 1000), n=100)
        samples["One run, median (ms)"].append(percentiles[49] * 1000)
        samples["One run, 99th percentile (ms)"].append(percentiles[98] * 1000)
        await workloads.run_loop(drivers[0], stopwatch, LOOP_ITEMS)
        samples[f"A loop of {LOOP_ITEMS:,} items (s)"].append(stopwatch.seconds)


def print_results(results):
    names = [name for name in results["Switchyard"] if isinstance(name, str)]
    print_table(
        "Medians",
        ["Figure", *results],
        [
            [
                name,
                *(
                    f"{median(samples[name]):,.{0 if name in RATE_WORKLOADS else 2}f}"
                    for samples in results.values()
                ),
            ]
            for name in names
        ],
    )
    print_table(
        "CPU for one run, in µs: the service's + PostgreSQL's",
        ["Workload", *results],
        [
            [
                name.removesuffix(" a second"),
                *(
                    " + ".join(
                        f"{median(samples[name, component]) * 1e6:,.0f}"
                        for component in ("service", "database")
                    )
                    for samples in results.values()
                ),
            ]
            for name in RATE_WORKLOADS
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dbos", metavar="PYTHON", help="a Python that has benchmarks/dbos/requirements.txt")
    parser.add_argument("--replicas", type=int, default=1, help="also measure this many `shared` replicas")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with run_remote_services() as (remote_url,), run_postgres() as postgres:
        targets = {"Switchyard": (lambda url: run_switchyard(url, remote_url), SWITCHYARD_COUNTS)}
        if (replicas := arguments.replicas) > 1:
            targets[f"{replicas} replicas"] = (
                lambda url: run_switchyard(url, remote_url, replicas),
                SWITCHYARD_COUNTS,
            )
        if arguments.dbos:
            targets["DBOS"] = (lambda url: run_dbos(arguments.dbos, url, remote_url), DBOS_COUNTS)
        results = {name: defaultdict(list) for name in targets}
        for _ in range(arguments.repeats):
            for name, (run_target, counts) in targets.items():
                with run_target(postgres.create_database()) as (urls, processes):
                    uvloop.run(
                        measure_target(urls, processes, find_postmaster(postgres.url), counts, results[name])
                    )
    print_results(results)


if __name__ == "__main__":
    main()
