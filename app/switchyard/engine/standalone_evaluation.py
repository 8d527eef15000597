"""Evaluates expressions outside any turn, synchronously within a request."""

from switchyard.engine.environment import StandaloneEnvironment
from switchyard.expressions import MISSING, ExpressionError
from switchyard.values.json import Json, describe_type
from switchyard.values.times import format_time, from_unix_seconds


class StandaloneScope:
    """The variables of an expression that is evaluated outside any execution."""

    def __init__(self, environment: StandaloneEnvironment, /, **variables: Json) -> None:
        self._environment, self._variables = environment, variables

    def read_name(self, name: str) -> Json:
        return self._variables.get(name, MISSING)

    def read_member(self, name: str, key: str) -> Json:
        return self._variables.get(name, {}).get(key, MISSING)

    def call_function(self, function: str, arguments: list[Json]) -> Json:
        # Functions that need an execution are rejected at publish time.
        if function == "now":
            return format_time(from_unix_seconds(self._environment.clock()))
        return self._environment.random.generate_uuid()


def require_boolean(value: Json, field: str) -> bool:
    if not isinstance(value, bool):
        raise ExpressionError(f"'{field}' must evaluate to a boolean, not {describe_type(value)}")
    return value
