"""The registries of filters and tests. A function's Python parameters are its template parameters."""

from collections.abc import Callable, Mapping, Sequence
from inspect import Signature, signature
from typing import Final, TypeAlias, TypeVar

from switchyard.expressions.errors import EvaluationError, truncate_quote
from switchyard.values.json import Json
from switchyard.values.validation_issues import format_suggestion

# Takes the evaluation, the value, and then the user's arguments.
Function: TypeAlias = Callable[..., Json]
_F = TypeVar("_F", bound=Function)
_T = TypeVar("_T")


def bind_signature(
    callee_description: str, callee_signature: Signature, arguments: Sequence[_T], keywords: Mapping[str, _T]
) -> dict[str, _T]:
    """Return `arguments` and `keywords` keyed by parameter name. Raises EvaluationError on a mismatch."""
    try:
        return dict(callee_signature.bind(*arguments, **keywords).arguments)
    except TypeError as error:
        raise EvaluationError(f"wrong arguments for {callee_description}: {error}") from None


class FunctionRegistry:
    def __init__(self, category: str) -> None:
        self.category = category
        self.functions: dict[str, Function] = {}
        self._signatures: dict[str, Signature] = {}

    def register(self, *names: str) -> Callable[[_F], _F]:
        def register_function(function: _F) -> _F:
            public_signature = Signature(list(signature(function).parameters.values())[2:])
            for name in names:
                self.functions[name] = function
                self._signatures[name] = public_signature
            return function

        return register_function

    def bind_arguments(self, name: str, arguments: Sequence[_T], keywords: Mapping[str, _T]) -> dict[str, _T]:
        if name not in self.functions:
            raise EvaluationError(
                f"unknown {self.category} '{truncate_quote(name)}'{format_suggestion(name, self.functions)}"
            )
        return bind_signature(f"the {self.category} '{name}'", self._signatures[name], arguments, keywords)

    def resolve_function(
        self, name: str, arguments: Sequence[object], keywords: Mapping[str, object]
    ) -> Function:
        """Return the function `name`, after checking that it accepts `arguments` and `keywords`."""
        self.bind_arguments(name, arguments, keywords)
        return self.functions[name]


FILTERS: Final = FunctionRegistry("filter")
TESTS: Final = FunctionRegistry("test")
