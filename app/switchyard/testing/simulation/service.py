"""An in-memory service: publishing, triggers, events and a virtual clock."""

import math
from collections.abc import Mapping

from switchyard.definition.graph import Graph
from switchyard.engine.rules import triggers, webhooks
from switchyard.engine.rules.events import SentEvent
from switchyard.engine.waits import compute_event_key
from switchyard.testing.simulation.environment import PublishedWorkflow, VirtualEnvironment
from switchyard.testing.simulation.execution import SimulatedExecution
from switchyard.testing.simulation.scheduler import Scheduler
from switchyard.values.durations import parse_duration
from switchyard.values.json import Json
from switchyard.values.labels import parse_key
from switchyard.values.limits import Limits
from switchyard.values.redaction import Secret
from switchyard.values.value_store import LazyValue


class Simulation:
    """Each operation returns after all resulting turns have run, unless the queue is paused.

    An operation that the service would reject raises the same `RequestError`.
    """

    def __init__(
        self,
        limits: Limits | None = None,
        *,
        secrets: Mapping[str, str] | None = None,
        seed: int = 0,
        step_seconds: float = 0,
        reload_each_step: bool = False,
    ) -> None:
        """`seed` determines every random value. `step_seconds` is the virtual time of one engine step."""
        self._environment = VirtualEnvironment(limits or Limits(), secrets, seed)
        self._scheduler = Scheduler(self._environment, step_seconds, reload_each_step)

    @property
    def now(self) -> float:
        return self._environment.now

    @property
    def next_timer(self) -> float:
        """The time of the next timer, or infinity if there is none."""
        timer = self._scheduler.get_next_timer()
        return timer[0] if timer else math.inf

    @property
    def active_executions(self) -> list[SimulatedExecution]:
        return [
            SimulatedExecution(self._scheduler, record) for record in self._scheduler.active_records.values()
        ]

    def register_graph(self, workflow: str, graph: Graph) -> int:
        published = self._environment.workflows.setdefault(workflow, PublishedWorkflow())
        published.graphs.append(graph)
        return published.version

    def disable_workflow(self, workflow: str) -> None:
        self._environment.workflows[workflow].enabled = False

    def start_execution(
        self, workflow: str, input: Json, trigger: Json = None, secrets: tuple[Secret, ...] = ()
    ) -> SimulatedExecution:
        """Start the current version of `workflow`. `secrets` lists the secrets in `input` or `trigger`."""
        environment = self._environment
        version = triggers.resolve_version(environment.get_workflow_state(workflow), workflow, None)
        record = self._scheduler.create_execution(
            environment.random.generate_execution_id(),
            workflow,
            version,
            triggers.validate_input(environment.get_graph(workflow, version), input),
            trigger or {"type": "api"},
            secrets=secrets,
        )
        self._scheduler.run_until_idle()
        return SimulatedExecution(self._scheduler, record)

    def receive_webhook(
        self, workflow: str, input: Json, headers: Mapping[str, str], query: dict[str, Json]
    ) -> SimulatedExecution | None:
        """Receive a request as if its signature were valid. Return None if the webhook's `when` is false."""
        environment = self._environment
        published = environment.get_workflow_state(workflow)
        if published is None or published.graphs[-1].trigger_config.webhook is None:
            raise webhooks.create_not_found_error(workflow)
        headers = {name.lower(): value for name, value in headers.items()}
        accepted = webhooks.evaluate_request(
            environment, published.graphs[-1], environment.secrets, input, headers, query
        )
        if accepted is None:
            return None
        return self.start_execution(workflow, accepted.input, accepted.trigger, accepted.secrets)

    def emit_event(self, name: str, key: str | int, payload: Json = None) -> None:
        self._scheduler.send_event(SentEvent(compute_event_key(name, parse_key(key)), LazyValue.of(payload)))
        self._scheduler.run_until_idle()

    def advance_clock(self, duration: float | str) -> None:
        self.advance_clock_to(self.now + parse_duration(duration))

    def advance_clock_to(self, until: float) -> None:
        """Advance the clock to `until`, firing each timer at its deadline."""
        environment, scheduler = self._environment, self._scheduler
        while (timer := scheduler.get_next_timer()) and timer[0] <= until:
            deadline, record, key = timer
            environment.now = max(environment.now, deadline)
            scheduler.fire_timer(record, key)
            scheduler.run_until_idle()
        environment.now = max(environment.now, until)

    def pause_queue(self) -> None:
        """Accept messages but run no turns, except through `run_steps`."""
        self._scheduler.paused = True

    def run_steps(self, count: int = 1) -> None:
        self._scheduler.run_steps(count)

    def resume_queue(self) -> None:
        self._scheduler.paused = False
        self._scheduler.run_until_idle()
