"""The `loop` node, and the `break` and `continue` nodes."""

from typing import Annotated, Any, Final, Literal

import msgspec
from msgspec import field
from pydantic import AfterValidator, Field, WithJsonSchema

from switchyard.nodes.base import Context, FieldMarker, LazyCheck, NoConfig, NodeConfig, node_type
from switchyard.nodes.outcomes import (
    ContainerState,
    Done,
    Failed,
    RunResult,
    SpawnBranch,
    create_limit_failure,
    list_sensitive_fields,
)
from switchyard.values.json import Json, describe_type, to_text
from switchyard.values.numbers import NUMBER_TYPES
from switchyard.values.secrecy import FULLY_SENSITIVE, select_secrecy
from switchyard.values.value_store import LazyValue, PagedList

_VALUE_LIST_TYPE: Final = list[LazyValue]
_INDEXED_VALUE_LIST_TYPE: Final = list[tuple[int, LazyValue]]
_RECORDED_ERROR_FIELDS: Final = ("node", "status", "code", "message")

OnError = Literal["fail", "continue", "break"]


def _validate_items(items: Json) -> list[Json] | int:
    if items is None or isinstance(items, list):
        return items or 0
    if type(items) in NUMBER_TYPES and items >= 0 and items == int(items):
        return int(items)
    actual = to_text(items) if type(items) in NUMBER_TYPES else describe_type(items)
    raise ValueError(f"expected a list, a non-negative integer or null, not {actual}")


class LoopConfig(NodeConfig):
    exactly_one_of = ("items", "while")
    exclusive = (("while", "concurrency"),)

    items: Annotated[
        Any, AfterValidator(_validate_items), WithJsonSchema({"type": ["array", "integer", "null"]})
    ] = Field(
        None, description="A list; an integer n, for 0 to n-1; or null, for no iterations. Evaluated once."
    )
    condition: LazyCheck = Field(False, alias="while", description="Checked before each iteration.")
    concurrency: int = Field(1, ge=1, le=1000, description="The maximum number of concurrent iterations.")
    on_error: OnError = Field(
        "fail",
        description="When an iteration ends early, `fail` ends the loop the same way. `continue` and `break` "
        "record it in `errors`, then continue or stop.",
    )
    collect: Annotated[bool, FieldMarker.FIXED] = Field(
        False, description="Keep each iteration's last output in `results`."
    )


class LoopState(ContainerState, tag="loop"):
    # None for a `while` loop.
    item_count: int | None = field(default=None, name="total")
    condition: bool | str = False
    # None if each item is its own index.
    items: PagedList[LazyValue] | None = None
    concurrency: int = 1
    on_error: OnError = "fail"
    started_count: int = field(default=0, name="started")
    # (index, output) in completion order. None without `collect`.
    results: PagedList[tuple[int, LazyValue]] | None = None
    errors: PagedList[LazyValue] = msgspec.field(default_factory=PagedList)
    output_bytes: int = 0
    stopped: bool = False
    failure: RunResult | None = None

    def advance(
        self, context: Context, open_branch_count: int
    ) -> SpawnBranch | Done | Failed | RunResult | None:
        if self.failure:
            return self.failure.propagate_to_container()
        if self.output_bytes > context.limits.value_bytes:
            return create_limit_failure(
                f"the loop's output is over the limit of {context.limits.value_bytes:,} bytes"
            )
        if self.stopped:
            return self._build_result(context)
        if open_branch_count >= self.concurrency:
            return None
        index = self.started_count
        if self.item_count is None:
            if not context.evaluate_check(("while",), self.condition, iteration=index):
                return self._build_result(context)
        elif index >= self.item_count:
            return None if open_branch_count else self._build_result(context)
        if index >= context.limits.node_runs:  # An empty body runs no nodes, but must terminate too.
            return create_limit_failure(
                f"the loop is over the limit of {context.limits.node_runs:,} iterations"
            )
        item = (
            self.items.get_item(index, context.value_store, _VALUE_LIST_TYPE)
            if self.items
            else LazyValue.of(index)
        )
        self.started_count += 1
        return SpawnBranch(context.get_targets("body"), index, item)

    def on_branch_ended(self, label: int | str, result: RunResult, context: Context) -> None:
        assert isinstance(label, int)
        if result.error is None:
            if self.results and result.output:
                self.results.append((label, result.output), context.value_store)
                self.output_bytes += result.output.size
        elif self.on_error == "fail":
            self.failure = result
        else:
            error = result.error.get()
            is_sensitive = any(
                name in _RECORDED_ERROR_FIELDS for name in list_sensitive_fields(result.error.sensitive)
            )
            record = LazyValue.of(
                {"index": label} | {name: error[name] for name in _RECORDED_ERROR_FIELDS},
                FULLY_SENSITIVE if is_sensitive else 0,
            )
            self.errors.append(record, context.value_store)
            self.output_bytes += record.size
            self.stopped = self.on_error == "break"

    def _build_result(self, context: Context) -> Done:
        value_store = context.value_store
        output: dict[str, Json] = {"count": self.started_count}
        if self.results:
            collected = self.results.read_all(value_store, _INDEXED_VALUE_LIST_TYPE)
            values = context.collect_values([lazy_value for _, lazy_value in collected])
            output["results"] = results = [None] * self.started_count
            for (index, _), value in zip(collected, values, strict=True):
                results[index] = value
        output["errors"] = context.collect_values(self.errors.read_all(value_store, _VALUE_LIST_TYPE))
        return Done(output)


@node_type(
    "loop", LoopConfig, ports=("body", "success"), branch_ports=("body",), result_field="items", icon="repeat"
)
def loop(config: LoopConfig, context: Context) -> LoopState:
    """Runs `body` for each item, or while a check is true. Its output is `count`, `errors` and, with
    `collect`, `results`."""
    state = LoopState(
        item_count=config.items,
        condition=config.condition,
        concurrency=config.concurrency,
        on_error=config.on_error,
        results=PagedList() if config.collect else None,
    )
    if isinstance(config.items, list):
        state.item_count, state.items = len(config.items), PagedList()
        # Items past the limit are never reached.
        for index, item in enumerate(config.items[: context.limits.node_runs]):
            secrecy = context.sensitive and select_secrecy(context.sensitive, (index,))
            state.items.append(LazyValue.of(item, secrecy), context.value_store)
    return state


@node_type("break", NoConfig, ports=(), requires_loop=True, icon="repeat")
def break_(config: NoConfig, context: Context) -> Done:
    """Completes the innermost loop, and cancels its other open iterations. Its output is `prev`."""
    return Done(context.read_as_result(context.prev), None, control_flow="break")


@node_type("continue", NoConfig, ports=(), requires_loop=True, icon="repeat")
def continue_(config: NoConfig, context: Context) -> Done:
    """Completes this iteration of the innermost loop. Its output is `prev`."""
    return Done(context.read_as_result(context.prev), None, control_flow="continue")
