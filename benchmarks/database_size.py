"""A large database against an empty one: throughput, every list filter, console pages and memory."""

import argparse
import time
from statistics import median
from uuid import uuid4

import uvloop

from benchmarks import workloads
from benchmarks.driver import open_driver
from benchmarks.harness import get_resident_mib, print_table, run_postgres
from benchmarks.seed_database import format_days_ago, seed_database
from tests.console.support import ConsoleClient
from tests.support.service import ADMIN_KEY, run_service

FILTERS = [
    "",
    *(f"workflow={key}" for key in ("steps", "rare", "unknown")),
    *(f"version={number}" for number in (1, 2, 9)),
    *(
        f"status={status}"
        for status in ("queued", "in_progress", "completed", "error", "cancelled", "rejected")
    ),
    *(f"state={state}" for state in ("idle", "running", "paused", "completed", "failed", "cancelled")),
    f"parent_id={uuid4()}",
    *(f"label=shop:{shop}" for shop in ("north", "south", "closed", "none")),
    *("error_code=expression", "error_code=none", "error_node=count", "error_node=none"),
    *("retried=true", "retried=false"),
    *(
        f"{event}_{service_index}={format_days_ago(days)}"
        for event in ("created", "finished")
        for service_index in ("after", "before")
        for days in (-1, 1, 15, 29, 40)
    ),
    "workflow=orders&version=1",
    "workflow=orders&status=error&retried=false",
    "workflow=steps&status=error",
    "workflow=signing&state=paused",
    "workflow=resumes&status=completed",
    "label=shop:north&status=error",
    f"workflow=orders&finished_after={format_days_ago(20)}&finished_before={format_days_ago(19)}",
]
OTHER_LISTS = [
    "/approvals",
    "/approvals?assignee=finance",
    "/approvals?assignee=nobody",
    "/workflows",
    "/queue",
]


def list_console_pages(api):
    paused, failed = (
        api.get("/executions", params={"status": status}).json()["items"][0]["id"]
        for status in ("in_progress", "error")
    )
    approval = api.get("/approvals").json()["items"][0]["id"]
    return [
        *(
            "/",
            "/approvals",
            f"/approvals/{approval}",
            "/workflows",
            "/workflows/orders",
            "/workflows/orders/run",
        ),
        *("/editor/orders", f"/executions/{paused}", f"/executions/{failed}"),
        *(f"/executions?{filter}" for filter in FILTERS),
    ]


def measure_median_ms(client, url, repeats=15):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        client.get(url).raise_for_status()
        seconds.append(time.perf_counter() - start)
    return median(seconds) * 1000


async def measure_rates(service, count):
    stopwatch, rates = workloads.Stopwatch(), []
    async with open_driver(service.url) as driver:
        for workload in (workloads.run_steps, workloads.run_resumes):
            await workload([driver], stopwatch, count)
            rates.append(count / stopwatch.seconds)
    return rates


def report_throughput(empty, full, repeats):
    # Alternate the two, so that noise affects both equally.
    samples = [
        [uvloop.run(measure_rates(service, 10_000)) for service in (empty, full)] for _ in range(repeats)
    ]
    rows = []
    for index, name in enumerate(("10-step runs a second", "Resumes a second")):
        before, after = (
            median(sample[service_index][index] for sample in samples) for service_index in (0, 1)
        )
        rows.append([name, f"{before:,.0f}", f"{after:,.0f} ({after / before - 1:+.0%})"])
    rows.append(["Resident memory (MiB)", *(f"{get_resident_mib(service):.0f}" for service in (empty, full))])
    print_table(f"The median of {repeats}", ["", "Empty at first", "Large"], rows)


def report_pages(title, client, paths, row_count):
    times = sorted(((measure_median_ms(client, path), path) for path in paths), reverse=True)
    print_table(
        f"{title}: the slowest of {len(times)}, whose median is {median(ms for ms, _ in times):.0f} ms",
        ["Request", "Median (ms)"],
        [[path, f"{ms:.0f}"] for ms, path in times[:row_count]],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ended", type=int, default=1_000_000)
    parser.add_argument("--paused", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shown", type=int, default=5, help="how many of the slowest requests to list")
    arguments = parser.parse_args()
    with (
        run_postgres() as postgres,
        run_service(postgres.create_database()) as empty,
        run_service(postgres.create_database()) as full,
    ):
        for service in (empty, full):
            workloads.publish_workloads(service.api)
        seed_database(full, arguments.ended, arguments.paused)
        lists = [f"/executions?{filter}" for filter in FILTERS]
        report_pages("The API", full.api, [*lists, *OTHER_LISTS, f"{full.url}/metrics"], arguments.shown)
        with ConsoleClient(full.url) as console:
            report_pages(
                "The console", console.sign_in(ADMIN_KEY), list_console_pages(full.api), arguments.shown
            )
        report_throughput(empty, full, arguments.repeats)


if __name__ == "__main__":
    main()
