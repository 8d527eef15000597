"""One benchmark per feature, at a size that the caller chooses.

Each function does the setup and returns the operation to time, which verifies its own result.
"""

from benchmarks.driver import map_concurrently
from benchmarks.workloads import RUNNABLE_FILTERS
from tests.support.api import generate_name
from tests.support.nodes import chain, node, value

# Tuples of a name, the base size and the function.
FEATURES = []


def register_feature(name, *sizes):
    def register(prepare):
        FEATURES.extend((name, size, prepare) for size in sizes)
        return prepare

    return register


def build_records(size):
    """Return records like those of a typical API, about `size` bytes as JSON."""
    return [
        {
            "id": number,
            "sku": f"Ω-{number * 7919 % 100_000}",
            "price": number % 997 / 4,
            "tags": ["new", "sale"],
        }
        for number in range(max(1, size // 68))
    ]


def build_chain(count):
    return chain(*(value(f"step{n}", "{{ prev + 1 }}" if n else 1) for n in range(count)))


def prepare_run(driver, workflow, input, output):
    async def run():
        assert await driver.run_workflow(workflow, input) == output

    return run


def build_loop(*body, **config):
    """Return the nodes of a loop over the execution's input."""
    return node("each", "loop", {"items": "{{ input }}", **config}, next={"body": body[0]["id"]}), *chain(
        *body
    )


def prepare_loop(api, driver, size, *body, **config):
    return prepare_run(
        driver, api.publish(*build_loop(*body, **config), output="{{ nodes.each.count }}"), size, size
    )


async def start_executions(driver, workflow, size):
    return await map_concurrently(lambda n: driver.start_execution(workflow, n), range(size))


@register_feature("Input and output, through three nodes and a pause (bytes)", 1000, 100_000, 1_000_000)
async def prepare_payload(api, driver, size):
    workflow = api.publish(
        *chain(value("a", "{{ input }}"), node("b", "delay", {"duration": 0.001}), value("c", "{{ prev }}"))
    )
    data = build_records(size)
    return prepare_run(driver, workflow, data, data)


@register_feature("Filtering and sorting records (bytes)", 300_000)
async def prepare_expression(api, driver, size):
    workflow = api.publish(
        value("pick", "{{ input | selectattr('price', 'gt', 9) | sort(attribute='sku') | length }}")
    )
    data = build_records(size)
    return prepare_run(driver, workflow, data, sum(record["price"] > 9 for record in data))


@register_feature("Publishing (nodes)", 200)
async def prepare_publish(api, driver, size):
    nodes = build_chain(size)
    return lambda: driver.send_request("PUT", f"/workflows/{generate_name()}", {"nodes": nodes})


@register_feature("Running a chain (nodes)", 200)
async def prepare_chain(api, driver, size):
    return prepare_run(driver, api.publish(*build_chain(size)), {}, size)


@register_feature("Running a chain of waits (nodes)", 100)
async def prepare_wait_chain(api, driver, size):
    workflow = api.publish(*chain(*(node(f"delay{n}", "delay", {"duration": 0.0001}) for n in range(size))))
    return prepare_run(driver, workflow, 1, 1)


@register_feature("Parallel branches that wait, and their join", 100)
async def prepare_parallel_waits(api, driver, size):
    delays = [node(f"lane{n}", "delay", {"duration": 0.01}, next="meet") for n in range(size)]
    split = node("split", "parallel", {"join": "meet"}, next={"lanes": [delay["id"] for delay in delays]})
    return prepare_run(
        driver,
        api.publish(split, *delays, node("meet", "join"), output="{{ nodes.meet.results | length }}"),
        1,
        size,
    )


@register_feature("Parallel branches, each resumed in a separate turn", 100)
async def prepare_sequential_resumes(api, driver, size):
    waits = [node(f"lane{n}", "wait") for n in range(size)]
    split = node("split", "parallel", next={"lanes": [wait["id"] for wait in waits]})
    id = api.start_execution(api.publish(split, *waits))
    api.wait_until_waiting(id)

    async def resume_all():
        for wait in waits:
            await driver.send_request("POST", f"/executions/{id}/resume", {"node": wait["id"]})
        assert api.wait_until_ended(id)["status"] == "completed"

    return resume_all


@register_feature("A loop that collects (items)", 10_000)
async def prepare_collecting_loop(api, driver, size):
    return prepare_loop(api, driver, size, value("double", "{{ loop.item * 2 }}"), collect=True)


@register_feature("Compensations (registered)", 1000)
async def prepare_compensations(api, driver, size):
    loop, *body = build_loop(value("do", 1, next={"undo": "revert"}))
    loop["next"]["success"] = "stop"
    workflow = api.publish(loop, *body, value("revert", 0), node("stop", "fail", {"message": "no"}))

    async def run():
        assert api.run_workflow(workflow, size)["error"]["node"] == "stop"

    return run


@register_feature("Subflows, 1,000 at a time (children)", 500)
async def prepare_subflows(api, driver, size):
    child = node(
        "child",
        "subflow",
        {"workflow": api.publish(value("echo", "{{ input }}")), "input": "{{ loop.item }}"},
    )
    return prepare_loop(api, driver, size, child, concurrency=1000)


@register_feature("Scripts (runs)", 100)
async def prepare_scripts(api, driver, size):
    script = node("sum", "script", {"code": "sum(range(n))", "inputs": {"n": "{{ loop.item }}"}})
    return prepare_loop(api, driver, size, script, concurrency=10)


@register_feature("One event (waits that it resumes)", 500)
async def prepare_broadcast(api, driver, size):
    event = {"name": generate_name(), "key": "all"}
    workflow = api.publish(node("listen", "wait", {"event": event}))
    await start_executions(driver, workflow, size)
    await driver.wait_until_empty(*RUNNABLE_FILTERS)

    async def send():
        await driver.send_request("POST", "/events", event)
        await driver.wait_until_empty(f"workflow={workflow}&status=in_progress")

    return send


@register_feature("Events, each for one wait", 500)
async def prepare_events(api, driver, size):
    name = generate_name()
    workflow = api.publish(node("listen", "wait", {"event": {"name": name, "key": "{{ input }}"}}))
    await start_executions(driver, workflow, size)
    await driver.wait_until_empty(*RUNNABLE_FILTERS)

    async def send():
        await map_concurrently(
            lambda key: driver.send_request("POST", "/events", {"name": name, "key": key}), range(size)
        )
        await driver.wait_until_empty(f"workflow={workflow}&status=in_progress")

    return send


@register_feature("Webhooks", 500)
async def prepare_webhooks(api, driver, size):
    trigger = {"type": "webhook", "auth": {"scheme": "none"}, "idempotency_key": "{{ input.id }}"}
    workflow = api.publish(value("echo", "{{ input }}"), triggers=[trigger])

    async def send():
        await map_concurrently(
            lambda n: driver.send_request("POST", f"/hooks/{workflow}", {"id": n}), range(size)
        )
        await driver.wait_until_empty(*RUNNABLE_FILTERS)

    return send


@register_feature("Tasks, claimed and completed singly", 500)
async def prepare_tasks(api, driver, size):
    queue = generate_name()
    workflow = api.publish(node("work", "task", {"queue": queue}))
    await start_executions(driver, workflow, size)
    await driver.wait_until_empty(*RUNNABLE_FILTERS)

    async def complete_task(_):
        (task,) = (await driver.send_request("POST", "/tasks/claim", {"queue": queue, "wait": 10}))["items"]
        await driver.send_request("POST", f"/tasks/{task['token']}/complete", {})

    async def complete_all_tasks():
        await map_concurrently(complete_task, range(size))
        await driver.wait_until_empty(f"workflow={workflow}&status=in_progress")

    return complete_all_tasks


@register_feature("Approvals, listed and decided", 200)
async def prepare_approvals(api, driver, size):
    assignee = generate_name()
    workflow = api.publish(node("sign", "approval", {"title": "Sign", "assignees": [assignee]}))
    await start_executions(driver, workflow, size)
    await driver.wait_until_empty(*RUNNABLE_FILTERS)
    decision = {"assignee": assignee, "decision": "approve"}

    async def decide():
        pending = api.list_items("/approvals", assignee=assignee, limit=1000)
        await map_concurrently(
            lambda approval: driver.send_request("POST", f"/approvals/{approval['id']}/decisions", decision),
            pending,
        )
        await driver.wait_until_empty(f"workflow={workflow}&status=in_progress")

    return decide


@register_feature("One concurrency key, with a wait in each run (runs)", 100)
async def prepare_concurrency_key(api, driver, size):
    workflow = api.publish(node("sleep", "delay", {"duration": 0.0001}), concurrency={"limit": 1})

    async def run():
        await start_executions(driver, workflow, size)
        await driver.wait_until_empty(
            f"workflow={workflow}&status=queued", f"workflow={workflow}&status=in_progress"
        )

    return run


async def _prepare_bulk_operation(driver, workflow, size, action):
    await start_executions(driver, workflow, size)
    await driver.wait_until_empty(*RUNNABLE_FILTERS)

    async def run_operation():
        assert await driver.send_request("POST", f"/executions/{action}?workflow={workflow}", {}) == {
            "count": size,
            "skipped": {},
        }
        await driver.wait_until_empty(*RUNNABLE_FILTERS)

    return run_operation


@register_feature("Bulk retry, until all have run again (executions)", 500)
async def prepare_bulk_retry(api, driver, size):
    return await _prepare_bulk_operation(
        driver, api.publish(node("stop", "fail", {"message": "no"})), size, "retry"
    )


@register_feature("Bulk cancel (executions)", 500)
async def prepare_bulk_cancel(api, driver, size):
    return await _prepare_bulk_operation(driver, api.publish(node("pause", "wait")), size, "cancel")


@register_feature("Reading all node runs, and the event stream (node runs)", 3000)
async def prepare_history(api, driver, size):
    id = api.run_workflow(api.publish(*build_loop(value("echo", "{{ loop.item }}"))), size - 1)["id"]

    async def read():
        assert len(api.list_node_runs(id)) == size
        assert api.get(f"/executions/{id}/events").content.count(b'"stage":"completed"') == size

    return read
