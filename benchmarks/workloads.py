"""The five standard workloads. Each verifies every result, outside the timed section."""

import time
from contextlib import contextmanager
from itertools import cycle

from benchmarks.driver import map_concurrently
from benchmarks.harness import get_cpu_seconds
from tests.support.nodes import chain, node, value

RUNNABLE_FILTERS = ("status=queued", "state=running")
_NOTE = "x" * 180


class Stopwatch:
    """Measures wall time, and the CPU time of this process and of `processes`."""

    def __init__(self, *processes):
        self._processes = processes

    @contextmanager
    def measure(self):
        before, start = list(map(get_cpu_seconds, self._processes)), time.perf_counter()
        own_before = time.process_time()
        yield
        self.seconds = time.perf_counter() - start
        self.own_cpu = time.process_time() - own_before
        self.cpu = [
            get_cpu_seconds(process) - initial_seconds
            for process, initial_seconds in zip(self._processes, before, strict=True)
        ]


def publish_workloads(api, remote_url=None):
    steps = [value(f"step{number}", "{{ prev + 1 }}") for number in range(2, 11)]
    api.publish(*chain(value("step1", "{{ input.n + 1 }}"), *steps), key="steps")
    api.publish(
        *chain(
            value("before", "{{ input.n + 1 }}"),
            node("pause", "wait"),
            value("after", "{{ nodes.before + prev.n }}"),
        ),
        key="resumes",
    )
    api.publish(
        node("each", "loop", {"items": "{{ input.n }}"}, next={"body": "count"}),
        node("count", "set", {"variables": {"seen": "{{ vars.seen + 1 }}"}}),
        variables={"seen": 0},
        output="{{ vars.seen }}",
        key="loop",
    )
    if remote_url:
        calls = [
            node(
                f"call{number}",
                "http",
                {"method": "POST", "url": f"{remote_url}/increment", "json": {"n": n}},
                output="{{ result.body.n }}",
            )
            for number, n in enumerate(("{{ input.n }}", "{{ prev }}", "{{ prev }}"))
        ]
        api.publish(*chain(*calls), key="calls")


def build_input(n):
    return {"n": n, "note": _NOTE}


async def check_outputs(driver, ids, expected):
    outputs = [execution["output"] for execution in await map_concurrently(driver.get_execution, ids)]
    assert outputs == list(expected), "an execution has the wrong output"


async def _start_and_finish(drivers, stopwatch, count, workflow, increment):
    driver_cycle = cycle(drivers)
    with stopwatch.measure():
        ids = await map_concurrently(
            lambda n: next(driver_cycle).start_execution(workflow, build_input(n)), range(count)
        )
        await drivers[0].wait_until_empty(*RUNNABLE_FILTERS)
    await check_outputs(drivers[0], ids, range(increment, count + increment))


async def run_steps(drivers, stopwatch, count):
    """Time runs of ten computing steps, from the first request until all have ended."""
    await _start_and_finish(drivers, stopwatch, count, "steps", 10)


async def run_calls(drivers, stopwatch, count):
    """Time runs of three HTTP calls, from the first request until all have ended."""
    await _start_and_finish(drivers, stopwatch, count, "calls", 3)


async def run_resumes(drivers, stopwatch, count):
    """Time resumes of paused runs, from the first callback until all have ended."""
    driver = drivers[0]

    async def poll_callback_url(id):
        while not (waiting := (await driver.get_execution(id))["waiting"]):
            pass
        return waiting[0]["callback_url"]

    ids = await map_concurrently(lambda n: driver.start_execution("resumes", build_input(n)), range(count))
    urls = await map_concurrently(poll_callback_url, ids)
    with stopwatch.measure():
        await map_concurrently(lambda url: driver.send_request("POST", url, build_input(5)), urls)
        await driver.wait_until_empty(*RUNNABLE_FILTERS)
    await check_outputs(driver, ids, range(6, count + 6))


async def measure_latencies(driver, count):
    """Return the latency in seconds of each ten-step run, for one client that waits for each result."""
    seconds = []
    for n in range(count):
        start = time.perf_counter()
        output = await driver.run_workflow("steps", build_input(n))
        seconds.append(time.perf_counter() - start)
        assert output == n + 10
    return seconds


async def run_loop(driver, stopwatch, items):
    """Time one run with a step for each item."""
    with stopwatch.measure():
        output = await driver.run_workflow("loop", build_input(items))
    assert output == items
