"""Describes the stored msgspec types by their wire names alone, so that a Python rename changes nothing here.

`python -m tests.formats.wire_schemas` appends new fields to `wire_schemas.txt`. It removes no line.
"""

from pathlib import Path

from msgspec import inspect

from switchyard.effects.executor import EffectAttempt
from switchyard.engine.history import HistoryEntry
from switchyard.engine.messages import Message
from switchyard.engine.snapshot import Branch, CompensationEntry, CompensationRequest, Snapshot
from switchyard.nodes.deferred_config import DeferredConfig
from switchyard.nodes.outcomes import EffectRequest, RunResult
from switchyard.orchestration.execution_factory import InheritedContext
from switchyard.services.auth.key_management import Grants
from switchyard.services.workflows.publishing import Remark
from switchyard.values.redaction import Secret
from switchyard.values.value_store import LazyValue

PINNED_PATH = Path(__file__).with_suffix(".txt")

# Includes the types that are stored inside a `Raw` field, and those that several stored types reference.
STORED_TYPES = {
    "snapshot": Snapshot,
    "branch": Branch,
    "lazy_value": LazyValue,
    "run_result": RunResult,
    "secret": Secret,
    "compensation_entry": CompensationEntry,
    "compensation_request": CompensationRequest,
    "message": Message,
    "history_entry": HistoryEntry,
    "effect_request": EffectRequest,
    "deferred_config": DeferredConfig,
    "outbox_entry": EffectAttempt,
    "inherited_context": InheritedContext,
    "grants": Grants,
    "warning": Remark,
}


def describe_type(info, path, references):
    """Yield a line `path: type` for each leaf. A struct in `references` is named and not expanded."""
    match info:
        case inspect.StructType(cls=cls) if references.get(cls, path) != path:
            yield f"{path}: {references[cls]}"
        case inspect.StructType():
            references = {info.cls: path} | references
            prefix = f"{path}<{info.tag_field}={info.tag}>" if info.tag else path
            yield f"{prefix}: {'array' if info.array_like else 'object'}"
            for index, field in enumerate(info.fields):
                name = f"[{index}]" if info.array_like else f".{field.encode_name}"
                yield from describe_type(field.type, prefix + name, references)
                # With `omit_defaults`, a default is part of the format.
                if isinstance(field.default, str | int | float):
                    yield f"{prefix}{name} = {field.default!r}"
        case inspect.Metadata():
            yield from describe_type(info.type, path, references)
        case inspect.UnionType():
            for member in info.types:
                yield from describe_type(member, path, references)
        case inspect.CollectionType():
            yield from describe_type(info.item_type, f"{path}[]", references)
        case inspect.DictType():
            yield from describe_type(info.value_type, f"{path}{{}}", references)
        case inspect.TupleType():
            for index, item in enumerate(info.item_types):
                yield from describe_type(item, f"{path}[{index}]", references)
        case inspect.LiteralType():
            yield from (f"{path}: {value!r}" for value in info.values)
        case _:
            yield f"{path}: {type(info).__name__.removesuffix('Type').lower()}"


def describe_types(types):
    references = {stored_type: name for name, stored_type in types.items()}
    return {
        line
        for name, stored_type in types.items()
        for line in describe_type(inspect.type_info(stored_type), name, references)
    }


def read_pinned_lines():
    return set(PINNED_PATH.read_text().splitlines())


if __name__ == "__main__":
    lines = read_pinned_lines() | describe_types(STORED_TYPES)
    PINNED_PATH.write_text("".join(f"{line}\n" for line in sorted(lines)))
