"""Splits a string into literal text and expressions.

Jinja's lexer is unsuitable: it also interprets `{%` and `{#`, and normalizes line endings.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Final, NamedTuple

from switchyard.expressions.errors import truncate_quote

# Far above any handwritten expression, and still fast to parse.
MAX_EXPRESSION_CHARACTERS: Final = 10_000
# Jinja's parser uses about 15 stack frames for each open bracket.
MAX_BRACKET_DEPTH: Final = 25

# A string literal or a bracket. An unclosed string runs to the end, which keeps scanning linear.
_TOKEN: Final = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[][(){}]""", re.DOTALL)


class ExpressionSource(NamedTuple):
    """The code between `{{` and `}}`, and the error that scanning detected in it, if any."""

    code: str
    scan_error: str | None = None

    def annotate_message(self, message: str) -> str:
        return f"{message} (in {{{{ {truncate_quote(self.code.strip())} }}}})"


def has_expression(text: str) -> bool:
    return "{{" in text


def is_single_expression(text: str) -> bool:
    """Return whether `text` is exactly one expression, whose value keeps its type."""
    return _match_single_expression(text) is not None


def scan_segments(text: str) -> Iterator[str | ExpressionSource]:
    single_expression = _match_single_expression(text)
    return _iter_segments(text) if single_expression is None else iter([single_expression])


def split_text(text: str) -> list[tuple[str, bool]]:
    """Return `(segment, is_expression)` pairs for valid `text`, for callers that escape its values."""
    if is_single_expression(text):
        return [(text, True)]
    # The appended empty expression makes each segment evaluate to a string on its own.
    return [
        (segment, False) if isinstance(segment, str) else ("{{" + segment.code + "}}{{''}}", True)
        for segment in scan_segments(text)
    ]


def _match_single_expression(text: str) -> ExpressionSource | None:
    # Ignore the trailing line break that a YAML block scalar adds.
    stripped = text.strip() if text.endswith("\n") else text
    if stripped.startswith("{{") and stripped.endswith("}}"):
        match list(islice(_iter_segments(stripped), 2)):
            case [ExpressionSource() as source]:
                return source
    return None


def _iter_segments(text: str) -> Iterator[str | ExpressionSource]:
    position = 0
    while (open_index := text.find("{{", position)) >= 0:
        if open_index > position:
            yield text[position:open_index]
        source, position = _scan_expression(text, open_index + 2)
        yield source
    if position < len(text):
        yield text[position:]


def _scan_expression(text: str, start: int) -> tuple[ExpressionSource, int]:
    """Return the expression that begins at index `start`, and the index after its end."""
    limit = start + MAX_EXPRESSION_CHARACTERS + 1
    open_braces = depth = 0
    scan_error = None
    for match in _TOKEN.finditer(text, start, limit):
        token = match.group()
        if open_braces <= 0 and text.startswith("}}", match.start()):
            return ExpressionSource(text[start : match.start()], scan_error), match.start() + 2
        open_braces += (token == "{") - (token == "}")
        depth += (token in "([{") - (token in ")]}")
        if depth > MAX_BRACKET_DEPTH:
            scan_error = f"the expression is too deep: brackets may nest {MAX_BRACKET_DEPTH} levels"
    if len(text) > limit:
        scan_error = (
            f"the expression is too long: '}}}}' must come within {MAX_EXPRESSION_CHARACTERS:,} characters"
        )
    else:
        scan_error = "bad syntax: '{{' is never closed; look for a missing '}}', brace or quote"
    return ExpressionSource(text[start:limit], scan_error), len(text)
