"""One evaluation of a template, and the fuel that bounds it.

Fuel is counted, not timed, so an evaluation that is repeated has the same outcome. Two rules:

- Work that is proportional to the data is charged before it is done.
- An operation whose result is larger than its source is charged for the result's JSON size, counting a
  shared value once per occurrence. No value can exceed the scope's data plus the fuel budget, so any
  value is safe to measure by encoding it.
"""

from collections.abc import Callable
from typing import Final, TypeAlias

from switchyard.expressions.errors import EvaluationError
from switchyard.expressions.scope import Scope
from switchyard.values.json import Json, measure_size, to_text

# One unit is roughly 10 ns, so the budget is about one second. Each `*_COST` below is in these units.
MAX_FUEL: Final = 110_000_000
# A byte of JSON. The budget covers 52 MiB: three copies of the largest allowed node output.
BYTE_COST: Final = 2
# An item in a loop that runs in C.
ITEM_COST: Final = 5
# A new small string or list, which takes about 80 bytes of memory.
ALLOCATION_COST: Final = 30
# An item in a loop that calls Python functions.
STEP_COST: Final = 50
# A library call that takes a few microseconds.
SLOW_STEP_COST: Final = 10 * STEP_COST


class Evaluation:
    __slots__ = ("fuel", "scope")

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.fuel = MAX_FUEL

    def consume_fuel(self, fuel: int) -> None:
        self.fuel -= fuel
        if self.fuel < 0:
            raise EvaluationError(
                f"expression exceeded the evaluation budget of {MAX_FUEL:,} units; "
                "reduce its input or use a 'script' node"
            )

    def charge_size(self, value: Json, *, copies: int = 1, charged_bytes: int = 0) -> int:
        """Charge for `copies` copies of `value`, less `charged_bytes`. Return the size of one copy."""
        size = measure_size(value)
        if size * copies > charged_bytes:
            self.consume_fuel(BYTE_COST * (size * copies - charged_bytes))
        return size

    def convert_to_text(self, value: Json) -> str:
        """Return `value` as text, and charge for its size."""
        size = 0 if type(value) is str else self.charge_size(value)
        text = to_text(value)
        self.charge_size(text, charged_bytes=size)
        return text

    def charge_search(self, text: str, substring: str) -> None:
        # CPython's search is linear on long texts, but may be quadratic up to these lengths.
        self.consume_fuel(len(text) + min(len(text), 30_000) * min(len(substring), 2_500) // 16)


Closure: TypeAlias = Callable[[Evaluation], Json]
