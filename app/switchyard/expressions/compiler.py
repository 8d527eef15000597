"""Compiles the AST of one expression to a closure."""

import operator
from decimal import Decimal
from typing import Final

from jinja2 import nodes

from switchyard.expressions import closures, functions, paths
from switchyard.expressions.access import extend_path
from switchyard.expressions.arithmetic import ARITHMETIC_OPERATORS, SIGN_OPERATORS, check_range
from switchyard.expressions.comparison import COMPARISON_OPERATORS
from switchyard.expressions.errors import EvaluationError, truncate_quote
from switchyard.expressions.evaluation import Closure
from switchyard.expressions.filters.selection import validate_delegated_call
from switchyard.expressions.parser import get_string_literal, join_surrogates
from switchyard.expressions.predicates import EXISTENCE_TESTS
from switchyard.expressions.registry import FILTERS, TESTS, bind_signature
from switchyard.expressions.scope import MISSING, NAMESPACES
from switchyard.expressions.type_checks import create_type_error
from switchyard.values.json import Json
from switchyard.values.numbers import MAX_DECIMAL
from switchyard.values.validation_issues import format_suggestion

LONE_SURROGATE_MESSAGE: Final = "the string contains a lone surrogate, which is not a valid character"
_NULL: Final = closures.build_constant(None)
_EMPTY_STRING: Final = closures.build_constant("")


class ExpressionCompiler:
    """Collects errors in `problems` instead of raising, so that all of them are reported together."""

    def __init__(self) -> None:
        self.problems: list[str] = []

    def compile_value(self, node: nodes.Expr, optional: bool = False) -> Closure:
        """Compile `node`. If `optional`, it is guarded, as by `default`, and may evaluate to MISSING."""
        try:
            return self._compile_node(node, optional)
        except EvaluationError as error:
            self.problems.append(str(error))
            return _NULL

    def compile_interpolated(self, node: nodes.Expr) -> Closure:
        """Compile `node` for interpolation, where a false `if` without `else` yields an empty string."""
        if not isinstance(node, nodes.CondExpr):
            return self.compile_value(node)
        if_true, condition = self.compile_interpolated(node.expr1), self.compile_value(node.test)
        return closures.build_conditional(
            condition, if_true, self.compile_interpolated(node.expr2) if node.expr2 else _EMPTY_STRING
        )

    def _compile_node(self, node: nodes.Expr, optional: bool) -> Closure:
        match node:
            case nodes.Const(value=Decimal() as number):
                return _compile_decimal(number)
            case nodes.Const():
                return closures.build_constant(_normalize_literal(node.value))
            case nodes.Name():
                return _NULL if node.name == "null" else paths.build_name_lookup(node.name, optional)
            case nodes.Getattr():
                return self._compile_subscript(node.node, nodes.Const(node.attr), optional)
            case nodes.Getitem():
                return self._compile_subscript(node.node, node.arg, optional)
            case nodes.List() | nodes.Tuple():
                return closures.build_list([self._compile_element(item) for item in node.items])
            case nodes.Dict():
                return closures.build_object([self._compile_pair(pair) for pair in node.items])
            case nodes.Concat():
                return closures.build_concatenation(
                    [closures.wrap_as_text(self.compile_interpolated(operand)) for operand in node.nodes]
                )
            case nodes.BinExpr():
                return _compile_binary(
                    node.operator, self.compile_value(node.left), self.compile_value(node.right)
                )
            case nodes.UnaryExpr():
                return closures.build_unary(
                    SIGN_OPERATORS.get(node.operator, operator.not_), self.compile_value(node.node)
                )
            case nodes.Compare():
                first = self.compile_value(node.expr)
                return closures.build_comparison_chain(
                    first, [(COMPARISON_OPERATORS[op.op], self.compile_value(op.expr)) for op in node.ops]
                )
            case nodes.CondExpr():
                if_true, condition = self.compile_value(node.expr1, optional), self.compile_value(node.test)
                return closures.build_conditional(
                    condition, if_true, self._compile_or_null(node.expr2, optional)
                )
            case nodes.Filter(name="default"):
                return self._compile_default(node, optional)
            case nodes.Filter() | nodes.Test():
                return self._compile_filter_or_test(node, optional)
            case nodes.Call():
                return self._compile_call(node)
        raise EvaluationError("bad syntax: a slice cannot be combined with other subscripts")

    def _compile_or_null(self, node: nodes.Expr | None, optional: bool = False) -> Closure:
        return self.compile_value(node, optional) if node else _NULL

    def _compile_element(self, node: nodes.Expr) -> Closure:
        # A literal needs no charge: its size is bounded by its source, and its elements are charged.
        closure = self.compile_value(node)
        return closure if isinstance(node, nodes.Literal) else closures.wrap_with_size_charge(closure)

    def _compile_pair(self, pair: nodes.Pair) -> tuple[Closure, Closure]:
        if isinstance(pair.key, nodes.Const) and get_string_literal(pair.key) is None:
            self.problems.append(str(create_type_error(pair.key.value, "text as the key of an object")))
        return self._compile_element(pair.key), self._compile_element(pair.value)

    def _compile_subscript(self, container: nodes.Expr, key: nodes.Expr, optional: bool) -> Closure:
        if isinstance(key, nodes.Slice):
            get_container = self.compile_value(container, optional)
            return paths.build_slice(
                get_container, [self._compile_or_null(bound) for bound in (key.start, key.stop, key.step)]
            )
        if isinstance(container, nodes.Name) and container.name in NAMESPACES:
            return paths.build_member_lookup(container.name, self._compile_element(key), optional)
        get_container, get_key = self.compile_value(container, optional), self._compile_element(key)
        if (text := get_string_literal(key)) is not None:
            return paths.build_field_lookup(get_container, _describe_node(container), text, optional)
        return paths.build_item_lookup(get_container, _describe_node(container), get_key, optional)

    def _compile_arguments(
        self, node: nodes.Filter | nodes.Test | nodes.Call, optional: bool = False
    ) -> tuple[list[Closure], dict[str, Closure]]:
        arguments = [self.compile_value(argument, optional) for argument in node.args]
        keywords = {str(keyword.key): self.compile_value(keyword.value, optional) for keyword in node.kwargs}
        if node.dyn_args or node.dyn_kwargs:
            raise EvaluationError("arguments cannot be spread with '*' or '**'")
        if len(keywords) < len(node.kwargs):
            raise EvaluationError("wrong arguments: a keyword is given twice")
        return arguments, keywords

    def _compile_default(self, node: nodes.Filter, optional: bool) -> Closure:
        operand = self._compile_or_null(node.node, optional=True)
        bound_arguments = FILTERS.bind_arguments("default", *self._compile_arguments(node, optional))
        return closures.build_default(
            operand,
            bound_arguments.get("default_value", _EMPTY_STRING),
            bound_arguments.get("boolean", _NULL),
        )

    def _compile_filter_or_test(self, node: nodes.Filter | nodes.Test, optional: bool) -> Closure:
        registry = TESTS if isinstance(node, nodes.Test) else FILTERS
        operand = self._compile_or_null(
            node.node, optional=registry is TESTS and node.name in EXISTENCE_TESTS
        )
        arguments, keywords = self._compile_arguments(node)
        function = registry.resolve_function(node.name, arguments, keywords)
        validate_delegated_call(
            node.name, [_get_constant_string(argument) for argument in node.args], keywords
        )
        return closures.build_filter_call(node.name, function, [operand, *arguments], keywords, optional)

    def _compile_call(self, node: nodes.Call) -> Closure:
        callee = node.node
        if not isinstance(callee, nodes.Name):
            self.compile_value(callee)
        arguments, keywords = self._compile_arguments(node)
        if isinstance(callee, nodes.Getattr):
            hint = f"; use the filter: | {callee.attr}" if callee.attr in FILTERS.functions else ""
            raise EvaluationError(
                f"values have no methods, so '.{truncate_quote(callee.attr)}()' cannot be called{hint}"
            )
        if not isinstance(callee, nodes.Name):
            raise EvaluationError(f"{_describe_node(callee)} is not a function")
        name = callee.name
        if name not in functions.SIGNATURES:
            raise EvaluationError(
                f"unknown function '{truncate_quote(name)}'{format_suggestion(name, functions.SIGNATURES)}"
            )
        bound_arguments = bind_signature(
            f"the function '{name}'", functions.SIGNATURES[name], arguments, keywords
        )
        return closures.build_function_call(name, list(bound_arguments.values()))


def _compile_binary(symbol: str, left: Closure, right: Closure) -> Closure:
    if symbol == "and":
        return closures.build_and(left, right)
    if symbol == "or":
        return closures.build_or(left, right)
    if symbol not in ARITHMETIC_OPERATORS:
        raise EvaluationError(f"the operator '{symbol}' is not supported")
    return closures.build_binary(ARITHMETIC_OPERATORS[symbol], left, right)


def _compile_decimal(number: Decimal) -> Closure:
    try:
        return closures.build_constant(check_range(number))
    except EvaluationError:
        if number > MAX_DECIMAL:
            raise
    # A stored version with an underflowing or overlong literal must compile, so fail on evaluation instead.
    return lambda evaluation: check_range(number)


def _normalize_literal(value: Json) -> Json:
    if type(value) is int:
        return check_range(value)
    try:
        return join_surrogates(value) if type(value) is str else value
    except UnicodeError:
        raise EvaluationError(LONE_SURROGATE_MESSAGE) from None


def _get_constant_string(node: nodes.Expr) -> Json:
    text = get_string_literal(node)
    return MISSING if text is None else text


def _describe_node(node: nodes.Expr | None) -> str:
    """Format `node` for an error message. Only paths are shown in full."""
    match node:
        case nodes.Name():
            return truncate_quote(node.name)
        case nodes.Getattr():
            return extend_path(_describe_node(node.node), node.attr)
        case nodes.Getitem() if (key := get_string_literal(node.arg)) is not None:
            return extend_path(_describe_node(node.node), key)
        case nodes.Getitem():
            return f"{_describe_node(node.node)}[{_describe_node(node.arg)}]"
        case nodes.Const(value=int(index)) if index.bit_length() < 64:
            return str(index)
        case nodes.Neg():
            return f"-{_describe_node(node.node)}"
        case nodes.Filter():
            return f"({_describe_node(node.node)} | {node.name})"
    return "(…)"
