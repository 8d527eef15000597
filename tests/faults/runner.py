"""One fault run: load and faults together, then draining, then the checks."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from math import inf
from random import Random

import structlog
import uvloop

from switchyard.nodes.registry import build_node_types
from tests.faults import checks
from tests.faults.client import UnexpectedResponseError, open_client
from tests.faults.cluster import FAULT_KINDS, run_cluster
from tests.faults.injected_defects import DEFECTS
from tests.faults.remote_services import run_remote_services, run_worker
from tests.faults.scenarios import SCENARIO_WEIGHTS, Scenario
from tests.faults.violations import Violation, ViolationLog
from tests.support.postgres import query

# All effect types share the outbox, so the workflows need not cover a new one.
_COVERED_EFFECT_KINDS = ("http", "email", "script")

log = structlog.get_logger()

# Backpressure: no scenario starts while this many are running.
_MAX_OPEN_SCENARIOS = 300


@dataclass(frozen=True)
class RunConfig:
    executions: int
    faults: int
    scenarios_per_second: float
    seed: int = 1
    scheduler: str = "single"
    pooler: bool = False
    kinds: tuple[str, ...] = FAULT_KINDS
    defects: tuple[str, ...] = ()
    # After the faults, work that makes no progress for this long counts as stuck.
    stall_timeout_seconds: float = 60

    @property
    def max_seconds(self):
        """A service that needs longer than this is not keeping up."""
        return 10 * self.faults + 5 * self.executions / self.scenarios_per_second


@dataclass
class Report:
    statistics: dict = field(default_factory=dict)
    violations: ViolationLog = field(default_factory=ViolationLog)

    def __str__(self):
        lines = (f"{name:<44}{value:>10,}" for name, value in self.statistics.items())
        return "\n".join([*lines, "", str(self.violations) or "Nothing was lost, duplicated or left over."])


def run_faults(config):
    report = Report()
    with run_cluster(report.violations, config.pooler) as cluster:
        uvloop.run(_FaultRun(config, cluster, report).run())
    return report


class _FaultRun:
    def __init__(self, config, cluster, report):
        self._config, self._cluster = config, cluster
        self._statistics, self._violations = report.statistics, report.violations
        self._scenarios, self._open_tasks = {}, set()
        self._expected_execution_count = 0

    async def run(self):
        config, cluster = self._config, self._cluster
        async with (
            run_remote_services(self._scenarios, self._create_random("remote_services")) as settings,
            open_client(cluster.replicas, self._create_random("client")) as client,
        ):
            await cluster.start(scheduler=config.scheduler, **settings)
            for name in config.defects:
                for statement in DEFECTS[name].statements:
                    await asyncio.to_thread(query, cluster.database_url, statement)

            start_time = time.time()
            async with asyncio.TaskGroup() as group:
                worker, load = (
                    group.create_task(run_worker(client, self._scenarios)),
                    group.create_task(self._generate_load(client)),
                )
                await cluster.inject_faults(
                    self._create_random("faults"), config.kinds, self._schedule_faults()
                )
                load.cancel()
                load_end_time = time.time()
                await self._wait_until_idle(client)
                for task in (worker, *self._open_tasks):
                    task.cancel()
            self._statistics["seconds of load and faults"] = round(load_end_time - start_time)
            self._statistics["seconds until all had ended"] = round(time.time() - load_end_time)
            self._statistics["requests retried after no response"] = client.retried_request_count
            await self._check_results(client, start_time, load_end_time)

    def _create_random(self, purpose):
        return Random(f"{self._config.seed} {purpose}")

    async def _schedule_faults(self):
        """Yield evenly over the executions, so that a slow machine gets the same run as a fast one."""
        config = self._config
        deadline = time.monotonic() + config.max_seconds
        for number in range(1, config.faults + 1):
            while self._expected_execution_count < config.executions * number / config.faults:
                if time.monotonic() > deadline:
                    return
                await asyncio.sleep(0.05)
            log.info(
                "injecting a fault",
                number=number,
                executions=self._expected_execution_count,
                scenarios=len(self._open_tasks),
            )
            yield

    async def _generate_load(self, client):
        random, remaining, next_start = self._create_random("load"), [], time.monotonic()
        for number in count():
            remaining = remaining or random.sample(
                list(SCENARIO_WEIGHTS), sum(SCENARIO_WEIGHTS.values()), counts=SCENARIO_WEIGHTS.values()
            )
            scenario_function = remaining.pop()
            name = f"{scenario_function.__name__}-{number}"
            scenario = self._scenarios[name] = Scenario(name, client, self._create_random(name))
            task = asyncio.create_task(self._run_scenario(scenario_function, scenario))
            self._open_tasks.add(task)
            task.add_done_callback(self._open_tasks.discard)
            while len(self._open_tasks) >= _MAX_OPEN_SCENARIOS:
                await asyncio.sleep(0.05)
            next_start = max(next_start, time.monotonic() - 1) + 1 / self._config.scenarios_per_second
            await asyncio.sleep(next_start - time.monotonic())

    async def _run_scenario(self, scenario_function, scenario):
        try:
            scenario.expected = await scenario_function(scenario)
            self._expected_execution_count += len(scenario.expected)
        except UnexpectedResponseError as error:
            self._violations[Violation.UNEXPECTED_RESPONSE].append(f"{scenario.name}: {error}")
        scenario.random = None  # Its state is most of a scenario's memory.

    async def _wait_until_idle(self, client):
        """Wait for as long as the remaining work decreases."""
        await asyncio.sleep(2)  # For the cron workflow to catch up on missed ticks.
        await client.send("PATCH", "/workflows/clock", (200,), json={"enabled": False})
        min_remaining, deadline = inf, inf
        while True:
            rows = await asyncio.to_thread(checks.count_leftover_rows, self._cluster.database_url)
            remaining = sum(rows.values()) + len(self._open_tasks)
            if not remaining or time.monotonic() > deadline:
                break
            if remaining < min_remaining:
                min_remaining, deadline = remaining, time.monotonic() + self._config.stall_timeout_seconds
            await asyncio.sleep(0.5)
        for table, number in rows.items():
            self._violations[Violation.LEFTOVER_ROWS].append(f"{table}: {number:,}")

    async def _check_results(self, client, start_time, load_end_time):
        scenarios, violations, cluster = self._scenarios, self._violations, self._cluster
        executions = await client.list_items("/executions")
        node_types = await checks.check_scenarios(client, scenarios, executions, violations)
        checks.check_calls(scenarios, violations)
        checks.check_concurrency(executions, violations)
        checks.check_cron_ticks(executions, start_time, load_end_time, violations)
        for replica in cluster.replicas:
            cluster.check_replica(replica)

        finish_times = [
            datetime.fromisoformat(execution["finished_at"])
            for execution in executions
            if execution["finished_at"]
        ]
        ended_during_faults = sum(finish_time.timestamp() < load_end_time for finish_time in finish_times)
        accepted = sum((scenario.accepted_counts for scenario in scenarios.values()), Counter())
        sent = [
            len(calls)
            for scenario in scenarios.values()
            for step, calls in scenario.calls.items()
            if step != "done"
        ]
        # The remote service fails each first `charge`, so one repeat of it comes from the retry policy.
        retried = sum(len(scenario.calls.get("charge", ())) > 1 for scenario in scenarios.values())
        retried += accepted["retries raced by messages"]
        self._statistics |= {
            "executions": len(executions),
            "  ended during the faults": ended_during_faults,
            "faults": cluster.fault_counts.total(),
            **{f"  {kind.replace('_', ' ')}": total for kind, total in sorted(cluster.fault_counts.items())},
            "accepted triggers and retries": sum(
                len(scenario.execution_ids) for scenario in scenarios.values()
            ),
            **{f"accepted {kind}": total for kind, total in sorted(accepted.items())},
            "calls and mails": len(sent),
            "  sent again after a fault": sum(sent) - len(sent) - retried,
        }
        minimums = {
            "executions that ended": (len(finish_times), self._config.executions),
            "executions that ended during the faults": (ended_during_faults, self._config.executions // 2),
            "faults": (cluster.fault_counts.total(), self._config.faults),
            "requests that a fault interrupted": (client.retried_request_count, self._config.faults),
            "node types that ran": (len(node_types), len(build_node_types()) + len(_COVERED_EFFECT_KINDS)),
        }
        for name, (value, minimum) in minimums.items():
            if value < minimum:
                violations[Violation.INSUFFICIENT_COVERAGE].append(
                    f"{name}: {value:,}; expected at least {minimum:,}"
                )
