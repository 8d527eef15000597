"""Closure builders. Operands are evaluated outside `try`, so that exceptions from the scope propagate."""

from collections.abc import Callable

from switchyard.expressions import functions
from switchyard.expressions.arithmetic import Operator
from switchyard.expressions.errors import OPERAND_ERRORS, EvaluationError, ExpressionError, describe_error
from switchyard.expressions.evaluation import Closure, Evaluation
from switchyard.expressions.filters.selection import should_use_default
from switchyard.expressions.registry import Function
from switchyard.expressions.scanner import ExpressionSource
from switchyard.expressions.scope import MISSING
from switchyard.expressions.type_checks import create_type_error
from switchyard.values.json import Json


def build_constant(value: Json) -> Closure:
    return lambda evaluation: value


def build_failure(message: str) -> Closure:
    def raise_error(evaluation: Evaluation) -> Json:
        raise ExpressionError(message)

    return raise_error


def wrap_with_source(closure: Closure, source: ExpressionSource) -> Closure:
    """Convert an EvaluationError from `closure` to an ExpressionError that quotes `source`."""

    def evaluate(evaluation: Evaluation) -> Json:
        try:
            return closure(evaluation)
        except EvaluationError as error:
            raise ExpressionError(
                source.annotate_message(str(error)), source.annotate_message(error.redacted_message)
            ) from None

    return evaluate


def wrap_with_size_charge(closure: Closure) -> Closure:
    """Charge for the size of the value of `closure`, which may appear many times in the result."""

    def evaluate(evaluation: Evaluation) -> Json:
        value = closure(evaluation)
        evaluation.charge_size(value)
        return value

    return evaluate


def wrap_as_text(closure: Closure) -> Closure:
    return lambda evaluation: evaluation.convert_to_text(closure(evaluation))


def build_concatenation(segments: list[Closure]) -> Closure:
    return lambda evaluation: "".join([segment(evaluation) for segment in segments])


def build_list(items: list[Closure]) -> Closure:
    return lambda evaluation: [item(evaluation) for item in items]


def build_object(fields: list[tuple[Closure, Closure]]) -> Closure:
    def evaluate(evaluation: Evaluation) -> Json:
        result = {}
        for get_key, get_value in fields:
            key = get_key(evaluation)
            if type(key) is not str:
                raise create_type_error(key, "text as the key of an object")
            result[key] = get_value(evaluation)
        return result

    return evaluate


def build_container(container: Json, computed: list[tuple[str | int, Closure]]) -> Closure:
    """Return a closure that copies `container` and assigns its `computed` members."""

    def evaluate(evaluation: Evaluation) -> Json:
        result = container.copy()
        for key, closure in computed:
            result[key] = closure(evaluation)
        return result

    return evaluate


def build_unary(operation: Callable[[Json], Json], operand: Closure) -> Closure:
    return lambda evaluation: operation(operand(evaluation))


def build_binary(operation: Operator, get_left: Closure, get_right: Closure) -> Closure:
    def evaluate(evaluation: Evaluation) -> Json:
        left, right = get_left(evaluation), get_right(evaluation)
        try:
            return operation(evaluation, left, right)
        except OPERAND_ERRORS as error:
            raise EvaluationError(describe_error(error)) from None

    return evaluate


def build_comparison_chain(first: Closure, comparisons: list[tuple[Operator, Closure]]) -> Closure:
    """Build `a < b < c`, which evaluates `b` once and short-circuits before `c`."""

    def evaluate(evaluation: Evaluation) -> bool:
        left = first(evaluation)
        for compare, get_right in comparisons:
            right = get_right(evaluation)
            try:
                if not compare(evaluation, left, right):
                    return False
            except OPERAND_ERRORS as error:
                raise EvaluationError(describe_error(error)) from None
            left = right
        return True

    return evaluate


def build_and(left: Closure, right: Closure) -> Closure:
    return lambda evaluation: left(evaluation) and right(evaluation)


def build_or(left: Closure, right: Closure) -> Closure:
    return lambda evaluation: left(evaluation) or right(evaluation)


def build_conditional(condition: Closure, if_true: Closure, if_false: Closure) -> Closure:
    return lambda evaluation: if_true(evaluation) if condition(evaluation) else if_false(evaluation)


def build_default(operand: Closure, fallback: Closure, boolean: Closure) -> Closure:
    def evaluate(evaluation: Evaluation) -> Json:
        value = operand(evaluation)
        return fallback(evaluation) if should_use_default(value, boolean(evaluation)) else value

    return evaluate


def build_filter_call(
    name: str,
    function: Function,
    operands: list[Closure],
    keywords: dict[str, Closure],
    optional: bool,
) -> Closure:
    """Build a call to a filter or a test. `operands[0]` is the value that it applies to."""

    def evaluate(evaluation: Evaluation) -> Json:
        values = [operand(evaluation) for operand in operands]
        keyword_values = {key: keyword(evaluation) for key, keyword in keywords.items()} if keywords else {}
        try:
            result = function(evaluation, *values, **keyword_values)
        except (EvaluationError, *OPERAND_ERRORS) as error:
            raise EvaluationError(f"{name}: {describe_error(error)}") from None
        if result is MISSING and not optional:
            raise EvaluationError(f"{name}: the input is empty")
        return result

    return evaluate


def build_function_call(name: str, arguments: list[Closure]) -> Closure:
    return lambda evaluation: functions.call_function(
        evaluation, name, [argument(evaluation) for argument in arguments]
    )
