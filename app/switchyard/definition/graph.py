"""The compiled form of a definition, which the engine executes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from switchyard.definition.models import CronSpec, DefinitionSpec, NodeSpec, WebhookSpec
from switchyard.expressions import Template
from switchyard.nodes.awaited import Awaited
from switchyard.nodes.base import NodeType
from switchyard.nodes.deferred_config import DeferredConfigBuilder
from switchyard.nodes.outcomes import RunResult
from switchyard.values.json import Path
from switchyard.values.schedules import Schedule
from switchyard.values.schemas import Schema
from switchyard.values.validation_issues import ValidationIssue


class Webhook(NamedTuple):
    spec: WebhookSpec
    when: Template | None
    idempotency_key: Template | None


class Cron(NamedTuple):
    spec: CronSpec
    schedule: Schedule


@dataclass(slots=True)
class TriggerConfig:
    """A workflow's triggers, and the templates that are evaluated when a trigger is accepted."""

    labels: Template | None = None
    concurrency_key: Template | None = None
    webhook: Webhook | None = None
    # Keyed by a fingerprint of the schedule, which is stable across versions.
    crons: dict[bytes, Cron] = field(default_factory=dict)
    template_sites: list["TemplateSite"] = field(default_factory=list)


class Guard(NamedTuple):
    check: Template
    message: Template


class TemplateSite(NamedTuple):
    """A template, its path in the definition, and the top-level names that it may read."""

    template: Template
    path: Path
    allowed_names: frozenset[str]


@dataclass(slots=True)
class Node:
    id: str
    path: Path
    spec: NodeSpec
    type: NodeType
    config: Template
    # For outbound nodes: evaluates the strings that `config` leaves unevaluated.
    config_builder: DeferredConfigBuilder | None
    validate_config: Callable[[Any], Any]
    # Keyed by path in the config.
    lazy_templates: dict[Path, Template]
    schemas: dict[str, Schema]
    output: Template | None
    pre_guards: tuple[Guard, ...]
    post_guards: tuple[Guard, ...]
    timeout: Template | None
    template_sites: list[TemplateSite]
    branch_ports: tuple[str, ...]
    # Target node ids by connected port. An edge to a `join` is replaced by one from its `parallel`.
    next: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Ids of the loops that enclose this node on at least one path.
    enclosing_loops: frozenset[str] = frozenset()

    @property
    def full_config(self) -> Template:
        """The config template with every expression, including those deferred to `config_builder`."""
        return next(site.template for site in self.template_sites if site.path == (*self.path, "config"))

    @property
    def child_workflow(self) -> str | None:
        """The key of the workflow that this node starts, as written. It may contain an expression."""
        return self.spec.config["workflow"] if self.type.awaits is Awaited.CHILD else None

    def get_exit_port(self, result: RunResult) -> str | None:
        """Return the port that this node emits on for `result`."""
        is_unhandled_timeout = result.error and result.port == "timeout" and "timeout" not in self.next
        return "error" if is_unhandled_timeout else result.port

    def can_catch(self, failure: RunResult) -> bool:
        return not failure.fatal and self.get_exit_port(failure) in self.next


@dataclass(slots=True)
class Graph:
    spec: DefinitionSpec
    nodes: Mapping[str, Node]
    # (name, start node id) of each thread.
    threads: tuple[tuple[str, str], ...]
    output: Template | None
    input_schema: Schema | None
    trigger_config: TriggerConfig
    warnings: list[ValidationIssue]
    has_input_defaults: bool = False
    _compensation_reads: dict[str, frozenset[str] | None] = field(default_factory=dict)
    _secret_names: frozenset[str] | None = None

    @property
    def secret_names(self) -> frozenset[str]:
        """The names of the secrets that the definition references."""
        if self._secret_names is None:
            sites = (site for node in self.nodes.values() for site in node.template_sites)
            names = {
                reference.members[0]
                for site in sites
                for reference in site.template.references
                if reference.name == "secrets"
            }
            if (webhook := self.trigger_config.webhook) and webhook.spec.auth.secret:
                names.add(webhook.spec.auth.secret)
            self._secret_names = frozenset(names)
        return self._secret_names

    def iter_reachable_nodes(self, start_ids: Iterable[str]) -> Iterator[Node]:
        visited = set(start_ids)
        pending = list(visited)
        while pending:
            node = self.nodes[pending.pop()]
            yield node
            unvisited = {target for targets in node.next.values() for target in targets} - visited
            visited |= unvisited
            pending += unvisited

    def get_compensation_reads(self, node: Node) -> frozenset[str] | None:
        """Return the keys of `nodes` that the compensation of `node` can read, or None for any key."""
        if node.id not in self._compensation_reads:
            member_paths = [
                reference.members
                for reachable_node in self.iter_reachable_nodes(node.next["undo"])
                for site in reachable_node.template_sites
                for reference in site.template.references
                if reference.name == "nodes"
            ]
            self._compensation_reads[node.id] = (
                frozenset(path[0] for path in member_paths) if all(member_paths) else None
            )
        return self._compensation_reads[node.id]
