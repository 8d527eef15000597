"""Mutable in-memory state of one execution during a turn."""

from dataclasses import dataclass

from switchyard.definition.graph import Graph
from switchyard.engine.environment import Environment
from switchyard.engine.snapshot import ROOT_BRANCH_ID, Branch, load_snapshot
from switchyard.engine.turn_output import TurnOutput
from switchyard.values.redaction import Secret
from switchyard.values.secrecy import Secrecy
from switchyard.values.value_store import INPUT_KEY


@dataclass(slots=True)
class ExecutionInfo:
    """The immutable attributes of an execution."""

    id: str
    workflow: str
    version: int
    # The input itself is a stored value, under `INPUT_KEY`.
    input_bytes: int
    trigger: bytes
    signing_secret: bytes
    # The number of ancestor executions.
    depth: int = 0
    # The sensitive parts of the input and the trigger.
    input_secrecy: Secrecy = 0
    secrets: tuple[Secret, ...] = ()


class ExecutionState:
    def __init__(
        self, graph: Graph, info: ExecutionInfo, encoded_snapshot: bytes | None, environment: Environment
    ) -> None:
        self.graph, self.info, self.environment = graph, info, environment
        self.snapshot, self.value_store = load_snapshot(encoded_snapshot)
        self.input = self.value_store.create_reference(INPUT_KEY, info.input_bytes)
        self.input.sensitive = info.input_secrecy
        if info.secrets and not self.snapshot.secrets:
            self.snapshot.secrets += info.secrets
        self.turn_output = TurnOutput(self.snapshot)
        self.now = environment.clock()
        if not self.snapshot.branches:
            self.snapshot.branches[ROOT_BRANCH_ID] = Branch(ROOT_BRANCH_ID)
        self.root = self.get_branch(ROOT_BRANCH_ID)
        # A lower bound on the values of `snapshot.deadlines`.
        self.next_deadline = 0.0

    @property
    def thread_name(self) -> str:
        # Compensations can run after the last thread, if the definition's `output` fails.
        threads, index = self.graph.threads, self.snapshot.thread
        return threads[index if index < len(threads) else -1][0]

    def get_branch(self, branch_id: int) -> Branch:
        branch = self.snapshot.branches[branch_id]
        return branch if type(branch) is Branch else self.snapshot.get_branch(branch_id, self.value_store)

    def get_parent(self, branch: Branch) -> Branch:
        assert branch.parent is not None
        return self.get_branch(branch.parent)

    def get_ancestry(self, branch: Branch) -> list[Branch]:
        """Return `branch` and its ancestors, innermost first."""
        ancestry = [branch]
        while branch.parent is not None:
            ancestry.append(branch := self.get_parent(branch))
        return ancestry

    def schedule_first(self, branch: Branch) -> None:
        runnable_ids = self.snapshot.runnable_branch_ids
        if not runnable_ids or runnable_ids[-1] != branch.id:
            runnable_ids.append(branch.id)

    def schedule_last(self, branch: Branch) -> None:
        self.snapshot.runnable_branch_ids.insert(0, branch.id)
