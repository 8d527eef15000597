"""Loop costs: a wait in a long loop against one in a short loop, and iterations per second."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks.harness import get_seconds_between, print_table, run_default_service
from tests.support.nodes import node, value

# The number of iterations that wait. The short loop has no others.
WINDOW = 100
VARIANTS = {"plain": {}, "collect": {"collect": True}, "compensated": {"undo": True}}


def publish_waiting_loop(api, collect=False, undo=False):
    """Publish a loop that waits in `WINDOW` iterations. Each emits its own event, so no client or timer is timed.

    Each such wait still suspends the execution, commits, and resumes it through the queue.
    """
    event = {"name": "go", "key": "{{ execution.id }}"}
    return api.publish(
        # Expressions read the window from `vars`, so that they need not load the input with all its items.
        node("window", "set", {"variables": {"first": "{{ input.first }}"}}, next="each"),
        node("each", "loop", {"items": "{{ input.items }}", "collect": collect}, next={"body": "work"}),
        value("work", "{{ loop.item.sku }}", next={"success": "due"} | ({"undo": "revert"} if undo else {})),
        node("due", "condition", {"when": "{{ loop.index >= vars.first }}"}, next={"true": "send"}),
        node("send", "emit", event, next="pause"),
        node("pause", "wait", {"event": event}, next="over"),
        node(
            "over",
            "condition",
            {"when": f"{{{{ loop.index == vars.first + {WINDOW - 1} }}}}"},
            next={"true": "stop"},
        ),
        node("stop", "end"),
        *([value("revert", "{{ prev }}")] if undo else []),
        variables={"first": 0},
    )


def build_items(count):
    return [{"sku": f"item-{number}", "quantity": number % 7} for number in range(count)]


def assert_completed(execution):
    assert execution["status"] == "completed", execution["error"]
    return execution


def measure_seconds_per_wait(api, workflow, count, first_index):
    """Return the mean time between resumes, which includes the iterations that store a full page."""
    id = assert_completed(api.run_workflow(workflow, {"items": build_items(count), "first": first_index}))[
        "id"
    ]
    waits = api.list_node_runs(id, node="pause")
    assert len(waits) == WINDOW
    return get_seconds_between(waits[0]["finished_at"], waits[-1]["finished_at"]) / (WINDOW - 1)


def report_waits(api, count, repeats):
    windows = ((WINDOW, 0), (count, 0), (count, count - WINDOW))
    rows = []
    for variant, options in VARIANTS.items():
        workflow = publish_waiting_loop(api, **options)
        # Alternate the windows, so that noise affects all equally.
        samples = [
            [measure_seconds_per_wait(api, workflow, *window) for window in windows] for _ in range(repeats)
        ]
        short, *long = map(median, zip(*samples, strict=True))
        rows.append(
            [
                variant,
                f"{short * 1000:.2f} ms",
                *(f"{seconds * 1000:.2f} ms ({seconds / short:.2f}×)" for seconds in long),
            ]
        )
    print_table(
        f"One iteration with a wait: the mean of {WINDOW} iterations, the median of {repeats} runs",
        ["Loop", f"{WINDOW} items", f"{count:,} items, at the start", f"{count:,} items, at the end"],
        rows,
    )


def measure_latencies_until(api, workflow, finished):
    """Return the latencies of consecutive one-node executions, started until `finished` is done."""
    latencies = []
    while not latencies or not finished.done():
        start = time.perf_counter()
        assert_completed(api.post(f"/workflows/{workflow}/executions", params={"wait": 60}).json())
        latencies.append(time.perf_counter() - start)
    return latencies


def report_plain_loop(api, count, repeats):
    loop = api.publish(
        node("each", "loop", {"items": "{{ input }}"}, next={"body": "work"}),
        value("work", "{{ loop.item.quantity * 2 }}"),
    )
    other = api.publish(value("answer", 42))
    item_rates, latencies = [], []
    with ThreadPoolExecutor(1) as pool:
        for _ in range(repeats):
            completion = pool.submit(api.wait_until_ended, api.start_execution(loop, build_items(count)))
            latencies += measure_latencies_until(api, other, completion)
            execution = assert_completed(completion.result())
            item_rates.append(count / get_seconds_between(execution["started_at"], execution["finished_at"]))
    print_table(
        f"A plain loop of {count:,} items, while other executions are started one after another",
        [f"Items a second (median of {repeats})", "Other executions", "Their maximum latency"],
        [[f"{median(item_rates):,.0f}", str(len(latencies)), f"{max(latencies):.3f} s"]],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000, help="the length of the long loop")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.items < WINDOW or arguments.repeats < 1:
        parser.error(f"--items must be at least {WINDOW}, and --repeats at least 1")
    with run_default_service() as service:
        report_waits(service.api, arguments.items, arguments.repeats)
        report_plain_loop(service.api, arguments.items, arguments.repeats)


if __name__ == "__main__":
    main()
