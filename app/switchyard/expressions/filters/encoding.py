"""Filters to and from JSON, Base64 and URL encoding."""

import base64
import json
from typing import Final

import msgspec
from jinja2.utils import url_quote

from switchyard.expressions.errors import EvaluationError
from switchyard.expressions.evaluation import (
    ALLOCATION_COST,
    BYTE_COST,
    ITEM_COST,
    SLOW_STEP_COST,
    STEP_COST,
    Evaluation,
)
from switchyard.expressions.filters.text import convert_text
from switchyard.expressions.registry import FILTERS
from switchyard.expressions.type_checks import require_integer, require_string
from switchyard.values.json import Json, format_json, parse_json, to_text
from switchyard.values.limits import Limits

_MAX_NESTING_DEPTH: Final = Limits().nesting
# Jinja's `tojson` escapes these, so that its result is safe inside HTML.
_HTML_ESCAPES: Final = {character: f"\\u{ord(character):04x}" for character in "<>&'"}


@FILTERS.register("tojson")
def to_json(evaluation: Evaluation, value: Json, /, indent: Json = None) -> str:
    width = 0 if indent is None else max(0, require_integer(indent))
    evaluation.consume_fuel(SLOW_STEP_COST)
    size = evaluation.charge_size(value)
    _charge_indentation(evaluation, value, width)
    text = msgspec.json.format(_escape_non_ascii(format_json(value, sort_keys=True)), indent=0)
    evaluation.charge_size(text, charged_bytes=size)
    for character, escape in _HTML_ESCAPES.items():
        evaluation.consume_fuel(BYTE_COST * len(escape) * text.count(character))
        text = text.replace(character, escape)
    # The standard library indents in pure Python, far too slowly.
    return msgspec.json.format(text, indent=width) if width else text


def _escape_non_ascii(text: str) -> str:
    """Escape non-ASCII characters in the JSON `text`. msgspec has no `ensure_ascii`; `json` has no decimals.

    `json.dumps` encodes `text` as a string, and its escapes of quotes and backslashes are then reverted.
    """
    return json.dumps(text)[1:-1].replace("\\\\", "\0").replace('\\"', '"').replace("\0", "\\")


def _charge_indentation(evaluation: Evaluation, value: Json, indent: int) -> None:
    """Charge for serializing each member of `value` on its own line, indented by its depth."""
    level, indent_width = [value], 0
    while containers := [child for child in level if type(child) is list or type(child) is dict]:
        indent_width += indent
        line_count = len(containers) + sum(map(len, containers))
        evaluation.consume_fuel(2 * STEP_COST + line_count * (ALLOCATION_COST + BYTE_COST * indent_width))
        level = [
            child
            for container in containers
            for child in (container.values() if type(container) is dict else container)
        ]


@FILTERS.register("fromjson")
def from_json(evaluation: Evaluation, value: Json, /) -> Json:
    text = require_string(value)
    evaluation.consume_fuel(
        2 * STEP_COST + STEP_COST * (text.count("[") + text.count("{")) + 2 * ITEM_COST * text.count(",")
    )
    # Each decimal is a separate allocation, and follows a comma or is the first item of a container.
    evaluation.consume_fuel(ALLOCATION_COST * min(text.count(",") + 1, sum(map(text.count, ".eE"))))
    return convert_text(evaluation, text, lambda text: parse_json(text.encode(), _MAX_NESTING_DEPTH))


@FILTERS.register("b64encode")
def to_base64(evaluation: Evaluation, value: Json, /) -> Json:
    return convert_text(
        evaluation, require_string(value), lambda text: base64.b64encode(text.encode()).decode()
    )


@FILTERS.register("b64decode")
def from_base64(evaluation: Evaluation, value: Json, /) -> Json:
    evaluation.consume_fuel(3 * STEP_COST)
    return convert_text(evaluation, require_string(value), _decode_base64)


def _decode_base64(text: str) -> str:
    # Tokens use the URL-safe alphabet without padding; MIME inserts line breaks.
    digits = text.replace("\r", "").replace("\n", "").rstrip("=")
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), altchars=b"-_", validate=True).decode()
    except UnicodeDecodeError:
        raise EvaluationError("the decoded bytes are not text in UTF-8") from None
    except ValueError:
        raise EvaluationError("the text is not valid Base64") from None


@FILTERS.register("urlencode")
def encode_url(evaluation: Evaluation, value: Json, /) -> str:
    if type(value) not in (dict, list):
        return _quote_url_component(evaluation, value, in_query=False)
    fields = []
    for pair in value.items() if type(value) is dict else value:
        if type(pair) not in (tuple, list) or len(pair) != 2:
            raise EvaluationError("expected each item to be a pair of a name and a value")
        fields.append(
            "=".join(_quote_url_component(evaluation, component, in_query=True) for component in pair)
        )
    return "&".join(fields)


def _quote_url_component(evaluation: Evaluation, value: Json, *, in_query: bool) -> str:
    text = to_text(value)
    # Quoting is a per-byte Python loop, and may triple the size.
    evaluation.consume_fuel(4 * STEP_COST + 3 * BYTE_COST * evaluation.charge_size(text))
    return url_quote(text, for_qs=in_query)
