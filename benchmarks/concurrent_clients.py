"""Many idle connections: subscribers to executions, calls to slow remote services, and a long-polling worker."""

import argparse
import asyncio
import resource
import time
from statistics import median

import uvloop

from benchmarks import workloads
from benchmarks.driver import map_concurrently, open_driver
from benchmarks.harness import get_resident_mib, print_table, run_default_service
from benchmarks.remote_service import run_remote_services
from tests.support.nodes import node

# The default of `SWITCHYARD_MAX_CALLS_PER_HOST`.
_MAX_CALLS_PER_HOST = 200


def count_connections(service):
    statement = (
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    return service.query(statement + " AND backend_type = 'client backend'")[0][0]


async def measure_run_latency(driver):
    return f"{median(await workloads.measure_latencies(driver, 200)) * 1000:.1f}"


async def report_subscribers(service, driver, count):
    async def read_stream(id):
        async with driver.session.get(f"{driver.url}/v1/executions/{id}/events") as response:
            return b'"status":"completed"' in await response.read()

    async def long_poll(id):
        return (await driver.send_request("GET", f"/executions/{id}?wait=60"))["status"] == "completed"

    rows = []
    for name, subscribe in (("Event streams", read_stream), ("`?wait=` requests", long_poll)):
        ids = await map_concurrently(
            lambda n: driver.start_execution("resumes", workloads.build_input(n)), range(count)
        )
        await driver.wait_until_empty(*workloads.RUNNABLE_FILTERS)
        urls = [
            execution["waiting"][0]["callback_url"]
            for execution in await map_concurrently(driver.get_execution, ids)
        ]
        subscribers = asyncio.gather(*map(subscribe, ids))
        await asyncio.sleep(3)
        row = [
            name,
            str(count_connections(service)),
            f"{get_resident_mib(service):.0f}",
            await measure_run_latency(driver),
        ]
        start = time.perf_counter()
        await map_concurrently(lambda url: driver.send_request("POST", url, workloads.build_input(0)), urls)
        rows.append([*row, f"{sum(await subscribers):,} in {time.perf_counter() - start:.1f} s"])
    print_table(
        f"{count:,} concurrent subscribers, each to its own paused execution",
        ["", "Database connections", "Memory (MiB)", "Another run (ms)", "Resumed and notified"],
        rows,
    )


async def report_slow_calls(service, driver, remote_urls):
    workflows = [
        service.api.publish(node("call", "http", {"url": f"{url}/delay?seconds=8"})) for url in remote_urls
    ]
    ids = await map_concurrently(
        lambda workflow: driver.start_execution(workflow, {}), workflows * _MAX_CALLS_PER_HOST
    )
    await asyncio.sleep(3)
    metrics = service.api.get(f"{service.url}/metrics").text
    in_flight = float(metrics.partition("\nswitchyard_calls_in_flight ")[2].split()[0])
    row = [f"{in_flight:,.0f}", f"{get_resident_mib(service):.0f}", await measure_run_latency(driver)]
    await driver.wait_until_empty(*workloads.RUNNABLE_FILTERS)
    assert {execution["status"] for execution in await map_concurrently(driver.get_execution, ids)} == {
        "completed"
    }
    print_table(
        f"Calls to {len(remote_urls)} slow remote services",
        ["In flight", "Memory (MiB)", "Another run (ms)"],
        [row],
    )


async def report_task_latency(service, driver):
    workflow, seconds = service.api.publish(node("work", "task", {"queue": "jobs"})), []
    for _ in range(200):
        claim = asyncio.create_task(
            driver.send_request("POST", "/tasks/claim", {"queue": "jobs", "wait": 30})
        )
        await asyncio.sleep(0.02)
        start = time.perf_counter()
        await driver.start_execution(workflow, {})
        (task,) = (await claim)["items"]
        seconds.append(time.perf_counter() - start)
        await driver.send_request("POST", f"/tasks/{task['token']}/complete", {})
    print(
        f"From sending a trigger until a waiting worker has its task: {median(seconds) * 1000:.1f} ms (median)"
    )


async def run_benchmarks(service, remote_urls, count):
    async with open_driver(service.url) as driver:
        print(f"A ten-step run on an idle service: {await measure_run_latency(driver)} ms (median)\n")
        await report_subscribers(service, driver, count)
        await report_slow_calls(service, driver, remote_urls)
        await report_task_latency(service, driver)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    count = parser.parse_args().count
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, 4 * count + 1024), hard_limit))
    with (
        run_remote_services(max(1, count // _MAX_CALLS_PER_HOST)) as remote_urls,
        run_default_service() as service,
    ):
        workloads.publish_workloads(service.api)
        uvloop.run(run_benchmarks(service, remote_urls, count))


if __name__ == "__main__":
    main()
