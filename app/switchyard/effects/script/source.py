"""Wraps a script's source, so that its result leaves the sandbox as JSON of a bounded size.

By default the sandbox returns values of any size, and returns unconvertible ones (a range, a cycle) as text.
"""

import ast
from functools import lru_cache
from typing import Final

from switchyard.effects.errors import AttemptError
from switchyard.effects.script.syntax import ScriptSyntaxError, find_top_level_returns, parse_script
from switchyard.values.json import REDACTED, Json, MalformedError, TooDeepError, parse_json
from switchyard.values.limits import Limits

_MAX_MESSAGE_LENGTH: Final = 2_000

# Runs before the script and captures the built-ins that it needs, because a script may shadow them.
# `print` is a no-op: each line would be sent to the event loop only to be discarded.
PRELUDE: Final = """
def __prepare(len, type, isinstance, repr, str, dict, containers, RecursionError, not_json):
    from json import dumps

    def finish(value, limit):
        try:
            text = dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        except RecursionError:
            return "deep", ""
        except not_json as error:
            return "invalid", str(error)
        if len(text) > limit:
            return "large", ""
        pending = [value] if isinstance(value, containers) else []
        while pending:
            items = pending.pop()
            if isinstance(items, dict):
                for key in items:
                    if type(key) is not str:
                        return "invalid", "the key " + repr(key)[:100] + " is not text"
                items = items.values()
            pending.extend([item for item in items if isinstance(item, containers)])
        return "json", text

    return finish

def __set_result(value):
    global __result
    __result = value

def print(*values, **options):
    pass

__finish = __prepare(
    len, type, isinstance, repr, str, dict, (dict, list, tuple), RecursionError, (TypeError, ValueError)
)
__result = None
"""


@lru_cache(maxsize=256)
def add_result_capture(code: str) -> str:
    """Return `code` with its result assigned to `__result`, preserving line numbers."""
    try:
        module = parse_script(code)
    except ScriptSyntaxError as error:
        raise create_script_error(error.reason, error.line) from None
    insertions = []
    if module.body and isinstance(last := module.body[-1], ast.Expr):
        insertions.append((last.lineno, last.col_offset, b"__result = "))
    for statement, _ in find_top_level_returns(module):
        # The sandbox ends a script at `return`, and would return the value with no size limit.
        assert statement.end_lineno is not None
        assert statement.end_col_offset is not None
        call_prefix = b" __set_result((" if statement.value else b" __set_result((None"
        insertions.append((statement.lineno, statement.col_offset + len("return"), call_prefix))
        insertions.append((statement.end_lineno, statement.end_col_offset, b"))"))
    lines = code.encode().splitlines(keepends=True)  # Columns count bytes.
    # In reverse, so that earlier columns stay valid. At one column, `call_prefix` must end up before `))`.
    for line, column, text in sorted(insertions, reverse=True):
        lines[line - 1] = lines[line - 1][:column] + text + lines[line - 1][column:]
    return b"".join(lines).decode()


def read_result(outcome: tuple[str, str], limits: Limits) -> Json:
    result_kind, text = outcome
    raw = text.encode()
    if result_kind == "large" or len(raw) > limits.value_bytes:
        raise _create_limit_error(f"it is over the limit of {limits.value_bytes:,} bytes")
    if result_kind == "deep":
        raise _create_limit_error(str(TooDeepError(limits.nesting)))
    if result_kind == "invalid":
        raise _create_not_json_error(text)
    try:
        return parse_json(raw, limits.nesting)
    except TooDeepError as error:
        raise _create_limit_error(str(error)) from None
    except MalformedError as error:
        raise _create_not_json_error(str(error)) from None


def create_script_error(description: str, line: int | None) -> AttemptError:
    location = f" (line {line})" if line else ""
    exception_type = name if (name := description.partition(":")[0]).isidentifier() else "the script failed"
    return AttemptError(
        "script",
        description[:_MAX_MESSAGE_LENGTH] + location,
        status="error",
        details={"line": line},
        retryable=True,
        redacted_message=f"{exception_type}: {REDACTED}{location}",
    )


def _create_limit_error(reason: str) -> AttemptError:
    return AttemptError("limit", f"the script's result is rejected: {reason}", status="error")


def _create_not_json_error(reason: str) -> AttemptError:
    message = "the script's result is not JSON"
    return AttemptError("script", f"{message}: {reason}", status="error", redacted_message=message)
