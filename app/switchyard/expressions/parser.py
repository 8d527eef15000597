"""Parses the source of one expression to an AST, using Jinja's parser."""

import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import Final

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import TOKEN_FLOAT, Token, TokenStream, describe_token
from jinja2.parser import Parser

from switchyard.expressions.errors import EvaluationError
from switchyard.expressions.scanner import ExpressionSource

# Compilation and evaluation use a few stack frames per level, and Python's recursion limit is 1,000.
MAX_AST_DEPTH: Final = 100
TOO_DEEP_MESSAGE: Final = f"the expression is too deep: operations may nest {MAX_AST_DEPTH} levels"

_ENVIRONMENT: Final = Environment()
# Without this check, a leading `-` or `+` would be parsed as a sign.
_WHITESPACE_CONTROL: Final = re.compile(r"\A[-+]\s|\s-\Z")


def parse_expression(source: ExpressionSource) -> nodes.Expr:
    if source.scan_error:
        raise EvaluationError(source.scan_error)
    if _WHITESPACE_CONTROL.search(source.code):
        raise EvaluationError("bad syntax: whitespace control, as in '{{-' and '-}}', is not supported")
    try:
        parser = Parser(_ENVIRONMENT, "")
        parser.stream = TokenStream(_tokenize(source.code), None, None)
        tree = parser.parse_expression()
        if not parser.stream.eos:
            raise EvaluationError(f"bad syntax: unexpected '{describe_token(parser.stream.current)}'")
    except TemplateSyntaxError as error:
        reason = "the expression ends too early" if "end of template" in str(error.message) else error.message
        raise EvaluationError(f"bad syntax: {reason}") from None
    except (ValueError, SyntaxError, InvalidOperation):
        # Jinja passes number literals to Python, which rejects very long ones and non-ASCII digits.
        raise EvaluationError("bad syntax: a number is too long or malformed") from None
    except RecursionError:
        raise EvaluationError(TOO_DEEP_MESSAGE) from None
    return tree


def _tokenize(code: str) -> Iterator[Token]:
    """Yield Jinja's tokens, with a Decimal where its lexer would round a literal to a float."""
    lexer = _ENVIRONMENT.lexer
    for line, token_type, text in lexer.tokeniter(code, None, state="variable"):
        if token_type == TOKEN_FLOAT and text.isascii():
            yield Token(line, token_type, Decimal(text))  # type: ignore[arg-type]
        else:
            yield from lexer.wrap([(line, token_type, text)])


def walk_tree(tree: nodes.Node) -> Iterator[tuple[nodes.Node, int]]:
    """Yield `(node, depth)` in pre-order. Iterative, so `tree` may have any depth."""
    stack = [(tree, 1)]
    while stack:
        node, depth = stack.pop()
        yield node, depth
        stack.extend((child, depth + 1) for child in reversed(list(node.iter_child_nodes())))


def join_surrogates(text: str, errors: str = "strict") -> str:
    """Combine each surrogate pair in `text`, such as `\\ud83d\\ude82`, into one character, as JSON does."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", errors)


def get_string_literal(node: nodes.Node) -> str | None:
    if isinstance(node, nodes.Const) and type(node.value) is str:
        return join_surrogates(node.value, errors="replace")
    return None
