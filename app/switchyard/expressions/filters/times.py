"""Filters on ISO times."""

from datetime import UTC, datetime, timedelta
from typing import Final

from switchyard.expressions.arithmetic import DECIMAL_CONTEXT
from switchyard.expressions.evaluation import SLOW_STEP_COST, STEP_COST, Evaluation
from switchyard.expressions.registry import FILTERS
from switchyard.values.durations import parse_signed_duration
from switchyard.values.json import Json
from switchyard.values.times import format_time, parse_time

_EPOCH: Final = datetime.fromtimestamp(0, UTC)


def _parse_time_operand(evaluation: Evaluation, value: Json) -> datetime:
    evaluation.consume_fuel(3 * STEP_COST)
    evaluation.charge_size(value)
    return parse_time(value)


@FILTERS.register("shift")
def shift_time(evaluation: Evaluation, value: Json, /, duration: Json) -> str:
    evaluation.consume_fuel(SLOW_STEP_COST)
    return format_time(
        _parse_time_operand(evaluation, value) + timedelta(seconds=parse_signed_duration(duration))
    )


@FILTERS.register("timestamp")
def to_timestamp(evaluation: Evaluation, value: Json, /) -> Json:
    parsed_time = _parse_time_operand(evaluation, value)
    seconds = DECIMAL_CONTEXT.divide((parsed_time - _EPOCH) // timedelta(microseconds=1), 10**6)
    return seconds if parsed_time.microsecond else int(seconds)
