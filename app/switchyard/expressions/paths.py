"""Closures that read names, fields and items.

An `optional` closure is the operand of a guard such as `default`, and returns MISSING instead of raising.
"""

from switchyard.expressions.access import create_missing_key_error, extend_path, get_item, get_slice
from switchyard.expressions.errors import EvaluationError
from switchyard.expressions.evaluation import STEP_COST, Closure, Evaluation
from switchyard.expressions.scope import MISSING, NAMESPACES
from switchyard.values.json import Json


def build_name_lookup(name: str, optional: bool) -> Closure:
    def read_value(evaluation: Evaluation) -> Json:
        value = evaluation.scope.read_name(name)
        if value is MISSING and not optional:
            raise EvaluationError(f"{name} is missing")
        return value

    def read_namespace(evaluation: Evaluation) -> Json:
        members = read_value(evaluation)
        # Only individual members are size-limited, so the namespace is not safe to measure at once.
        for member in members.values() if type(members) is dict else ():
            evaluation.consume_fuel(STEP_COST)
            evaluation.charge_size(member)
        return members

    return read_namespace if name in NAMESPACES else read_value


def build_member_lookup(namespace: str, get_key: Closure, optional: bool) -> Closure:
    def read_value(evaluation: Evaluation) -> Json:
        key = get_key(evaluation)
        value = evaluation.scope.read_member(namespace, key) if type(key) is str else MISSING
        if value is MISSING and not optional:
            raise EvaluationError(f"{extend_path(namespace, key)} is missing")
        return value

    return read_value


def build_field_lookup(get_container: Closure, path: str, key: str, optional: bool) -> Closure:
    """Specialize `build_item_lookup` for a constant string `key`, the most common case."""

    def read_value(evaluation: Evaluation) -> Json:
        container = get_container(evaluation)
        value = container.get(key, MISSING) if type(container) is dict else MISSING
        if value is MISSING and not optional:
            error = create_missing_key_error(path, container, key)
            error.redacted_message = f"{extend_path(path, key)} is missing"  # Source text, not data.
            raise error
        return value

    return read_value


def build_item_lookup(get_container: Closure, path: str, get_key: Closure, optional: bool) -> Closure:
    def read_value(evaluation: Evaluation) -> Json:
        container, key = get_container(evaluation), get_key(evaluation)
        value = get_item(container, key)
        if value is MISSING and not optional:
            raise create_missing_key_error(path, container, key)
        return value

    return read_value


def build_slice(get_container: Closure, bounds: list[Closure]) -> Closure:
    def read_value(evaluation: Evaluation) -> Json:
        container = get_container(evaluation)
        return (
            MISSING
            if container is MISSING
            else get_slice(evaluation, container, [bound(evaluation) for bound in bounds])
        )

    return read_value
