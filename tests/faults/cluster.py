"""Two replicas on one PostgreSQL, and fault injection."""

import asyncio
import signal
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from switchyard.server.embedded_postgres import run_embedded_postgres
from tests.faults.violations import Violation
from tests.support.pooler import run_pgbouncer
from tests.support.postgres import create_temporary_directory
from tests.support.service import Service
from tests.support.waiting import wait_until

WORKFLOW_DIRECTORY = Path(__file__).with_name("workflows")
# Signed URLs are requested on either replica, as if this were a load balancer's host.
PUBLIC_URL = "http://switchyard.invalid"

# Sampled without replacement, so that even a short run has every kind.
FAULT_KINDS = (
    "kill",
    "kill",
    "kill_both",
    "freeze",
    "freeze",
    "freeze_past_leases",
    "crash_database",
    "crash_database",
)
# Longer than an outbox lease, and than PostgreSQL's idle-in-transaction timeout.
_PAST_LEASES_SECONDS = 12


@contextmanager
def run_cluster(violations, behind_pooler):
    """Start PostgreSQL, which is restarted whenever it exits. The replicas start with `Cluster.start`."""
    with ExitStack() as stack:
        directory = stack.enter_context(create_temporary_directory())
        url = stack.enter_context(run_embedded_postgres(directory))
        database_settings = {"database_url": url}
        if behind_pooler:
            database_settings = {
                "database_url": stack.enter_context(run_pgbouncer(url, 20)),
                "pooler": "transaction",
            }
        replicas = [
            stack.enter_context(
                Service(
                    stack.enter_context(create_temporary_directory()),
                    *("--workflows", WORKFLOW_DIRECTORY),
                    **database_settings,
                    public_url=PUBLIC_URL,
                    log_level="warning",
                )
            )
            for _ in range(2)
        ]
        yield Cluster(directory / "postgres", url, replicas, violations)


class Cluster:
    def __init__(self, postgres_directory, database_url, replicas, violations):
        self.database_url, self.replicas, self._violations = database_url, replicas, violations
        self._pid_file = postgres_directory / "postmaster.pid"
        # Faults overlap, but each target has one at a time.
        self._locks = {target: asyncio.Lock() for target in (*replicas, "database")}
        self.fault_counts = Counter()

    async def start(self, **settings):
        await asyncio.gather(*(self._start(replica, **settings) for replica in self.replicas))

    async def inject_faults(self, random, kinds, schedule):
        """Inject a fault shortly after each item of `schedule`. Return once every target has recovered."""
        remaining_kinds = []
        async with asyncio.TaskGroup() as group:
            async for _ in schedule:
                remaining_kinds = remaining_kinds or random.sample(kinds, len(kinds))
                kind, replica, intensity = (
                    remaining_kinds.pop(),
                    random.choice(self.replicas),
                    random.random(),
                )
                await asyncio.sleep(random.uniform(0, 1))
                if self._locks[replica].locked():
                    replica = next(
                        (other for other in self.replicas if not self._locks[other].locked()), replica
                    )
                targets = {"kill_both": self.replicas, "crash_database": ["database"]}.get(kind, [replica])
                if any(self._locks[target].locked() for target in targets):
                    for target in targets:
                        async with self._locks[target]:
                            pass
                    await asyncio.sleep(
                        random.uniform(0.5, 1)
                    )  # So that the fault interrupts work in progress.
                for target in targets:
                    await self._locks[target].acquire()
                    group.create_task(self._inject_fault(kind, target, intensity))
                self.fault_counts[kind] += 1

    async def _inject_fault(self, kind, target, intensity):
        try:
            match kind:
                case "kill" | "kill_both":
                    await self._kill(target)
                case "freeze":
                    await _freeze(target, 0.5 + 3 * intensity)
                case "freeze_past_leases":
                    await _freeze(target, _PAST_LEASES_SECONDS)
                case "crash_database":
                    await asyncio.to_thread(self._crash_database)
        finally:
            self._locks[target].release()

    def check_replica(self, replica):
        """Record a crash or a traceback. Call it before the next start truncates the log."""
        if replica.process.poll() is not None:
            self._violations[Violation.REPLICA_ERROR].append(
                f"exit code {replica.process.returncode}: {replica.log[-3000:]}"
            )
        elif (offset := replica.log.find("Traceback")) >= 0:
            self._violations[Violation.REPLICA_ERROR].append(
                replica.log[max(0, offset - 200) : offset + 8000]
            )

    async def _kill(self, replica):
        self.check_replica(replica)
        replica.kill()
        await self._start(replica)

    async def _start(self, replica, **settings):
        """Restart the replica if it exits because the database is down, as a process manager would."""
        while True:
            try:
                return await asyncio.to_thread(replica.start, **settings)
            except AssertionError:
                if "Cannot use the database" not in replica.log:
                    raise

    def _crash_database(self):
        """Kill all PostgreSQL processes at once, so that none flushes its buffers."""
        postmaster = psutil.Process(self._get_ready_postmaster_pid())
        postmaster.suspend()
        processes = [*postmaster.children(), postmaster]
        for signal_number in (signal.SIGSTOP, signal.SIGKILL):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(signal_number)
        wait_until(
            lambda: self._get_ready_postmaster_pid() not in (None, postmaster.pid), "PostgreSQL to recover"
        )

    def _get_ready_postmaster_pid(self):
        with suppress(FileNotFoundError):
            words = self._pid_file.read_text().split()
            if words[-1:] == ["ready"]:
                return int(words[0])
        return None


async def _freeze(replica, seconds):
    replica.process.send_signal(signal.SIGSTOP)
    try:
        await asyncio.sleep(seconds)
    finally:
        replica.process.send_signal(signal.SIGCONT)
