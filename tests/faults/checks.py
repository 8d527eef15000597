"""Compares the service's stored state, once it is idle, with what the scenarios expect."""

import asyncio
from collections import defaultdict
from itertools import pairwise

from tests.faults.violations import Violation
from tests.support.postgres import query

LIVE_TABLES = ("inbox", "waits", "effect_outbox", "tasks", "concurrency_slots", "buffered_events")
_READER_COUNT = 8


async def check_scenarios(client, scenarios, executions, violations):
    """Return the types of the nodes that ran."""
    by_scenario, node_types, unchecked = defaultdict(list), set(), iter(scenarios.values())
    for execution in executions:
        if execution["workflow"] != "clock":
            by_scenario[execution["labels"]["scenario"]].append(execution)

    async def check_remaining():
        for scenario in unchecked:
            node_types.update(await _check_scenario(client, scenario, by_scenario[scenario.name], violations))

    await asyncio.gather(*(check_remaining() for _ in range(_READER_COUNT)))
    return node_types


async def _check_scenario(client, scenario, executions, violations):
    for id in scenario.execution_ids - {execution["id"] for execution in executions}:
        violations[Violation.LOST].append(f"{scenario.name}: {id}")
    actual = [(execution["workflow"], execution["status"]) for execution in executions]
    triggered = [item for item in executions if not (item["parent_id"] or item["retry_of"])]
    if len(triggered) > len({item["workflow"] for item in triggered}):
        violations[Violation.DUPLICATED].append(f"{scenario.name} has the executions {actual}")
    elif scenario.expected is None or not all(execution["finished_at"] for execution in executions):
        violations[Violation.UNFINISHED].append(
            f"{scenario.name} received {list(scenario.calls)}, and has {actual}"
        )
    elif sorted(actual) != sorted((item.workflow, item.status) for item in scenario.expected):
        errors = [execution["error"] for execution in executions]
        violations[Violation.WRONG_RESULT].append(
            f"{scenario.name} has {actual} with {errors}; expected {scenario.expected}"
        )
    else:
        ids = {result: execution["id"] for result, execution in zip(actual, executions, strict=True)}
        return [
            type
            for expected in scenario.expected
            for type in await _check_execution(
                client, ids[expected.workflow, expected.status], expected, violations
            )
        ]
    return []


async def _check_execution(client, id, expected, violations):
    output = (await client.get(f"/executions/{id}"))["output"]
    runs = await client.list_items(f"/executions/{id}/nodes")
    nodes = [run["node"] if run["finished_at"] else f"{run['node']} (open)" for run in runs]
    nodes = [node for node in nodes if node not in expected.optional_nodes]
    if output != expected.output or sorted(nodes) != sorted(expected.nodes.split()):
        violations[Violation.WRONG_RESULT].append(
            f"{id} ran {nodes} with output {output!r}; expected {expected}"
        )
    return [run["type"] for run in runs]


def check_calls(scenarios, violations):
    """Each node run has one unique idempotency key and one body, however often it was sent."""
    owners = {}
    for scenario in scenarios.values():
        for step, calls in scenario.calls.items():
            node_run = f"{scenario.name}/{step}"
            if any(call != calls[0] for call in calls):
                violations[Violation.DUPLICATED if step == "done" else Violation.CALL_CHANGED].append(
                    f"{node_run}: {calls}"
                )
            if (owner := owners.setdefault(calls[0].key, node_run)) != node_run:
                violations[Violation.CALL_CHANGED].append(f"{node_run} has the key of {owner}")


def check_concurrency(executions, violations):
    spans = sorted(
        (item["labels"]["account"], item["started_at"], item["finished_at"], item["id"])
        for item in executions
        if item["workflow"] == "account" and item["started_at"] and item["finished_at"]
    )
    for (account, _, finished, first), (next_account, started, _, second) in pairwise(spans):
        if account == next_account and started < finished:
            violations[Violation.OVERLAP].append(
                f"{second} started at {started}, and {first} ended at {finished}"
            )


def check_cron_ticks(executions, start_time, end_time, violations):
    """Every second from `start_time` to `end_time` has exactly one completed execution."""
    ticks = sorted(
        int(item["labels"]["tick"])
        for item in executions
        if item["workflow"] == "clock" and item["status"] == "completed"
    )
    if not ticks or ticks[0] > start_time + 1 or ticks[-1] < end_time - 2:
        violations[Violation.TICKS].append(
            f"ticks span {ticks[:1] + ticks[-1:]}; expected {start_time} to {end_time}"
        )
    for tick, next_tick in pairwise(ticks):
        if next_tick != tick + 1:
            violations[Violation.TICKS].append(f"tick {tick} is followed by {next_tick}")


def count_leftover_rows(database_url):
    counts = ", ".join(f"(SELECT count(*) FROM {table}) AS {table}" for table in LIVE_TABLES)
    [row] = query(database_url, f"SELECT {counts}")
    return {table: count for table, count in row.items() if count}
