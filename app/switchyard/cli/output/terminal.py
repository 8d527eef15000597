"""Terminal output. Results go to standard output, everything else to standard error."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, Final, TypeAlias

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from switchyard.values.terminal_text import escape_control_characters, format_json

# Plain text, or a (text, style) pair.
Segment: TypeAlias = str | tuple[str, str]

# No hard wrapping, so that URLs and ids can be copied intact.
stdout_console: Final = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr_console: Final = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

_STATUS_STYLES: Final = {
    "completed": ("✓", "green"),
    "failed": ("✗", "red"),
    "error": ("✗", "red"),
    "rejected": ("✗", "magenta"),
    "cancelled": ("-", "dim"),
}
_DEFAULT_STATUS_STYLE: Final = ("●", "yellow")
_COLUMN_GAP: Final = 2


def build_line(*segments: Segment) -> Text:
    return Text.assemble(
        *(
            escape_control_characters(segment)
            if isinstance(segment, str)
            else (escape_control_characters(segment[0]), segment[1])
            for segment in segments
        )
    )


def get_status_icon(status: str) -> Segment:
    symbol, colour = _STATUS_STYLES.get(status, _DEFAULT_STATUS_STYLE)
    return f"{symbol} ", colour


def style_by_status(status: str, text: str | None = None) -> Segment:
    return text or status, _STATUS_STYLES.get(status, _DEFAULT_STATUS_STYLE)[1]


def print_stdout(*segments: Segment) -> None:
    stdout_console.print(build_line(*segments))


def print_stderr(*segments: Segment) -> None:
    stderr_console.print(build_line(*segments))


def print_json(value: Any, indent: int = 2) -> None:
    # JSON is UTF-8, whatever the locale.
    sys.stdout.buffer.write(format_json(value, indent).encode() + b"\n")
    sys.stdout.buffer.flush()


def print_result(value: Any, as_json: bool, *segments: Segment) -> None:
    """Print `value` if `as_json` is set, otherwise `segments` as a success line."""
    if as_json:
        print_json(value)
    else:
        print_stdout(get_status_icon("completed"), *segments)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Segment]], empty_message: str) -> None:
    """Print one line per row, so that `grep` and `cut` work. On a terminal, truncate lines to its width."""
    table = [[build_line(cell) for cell in row] for row in rows]
    if not table:
        print_stderr(empty_message)
        return
    table.insert(0, [build_line((heading.upper(), "dim")) for heading in headings])
    widths = [max(cell_len(cell.plain) for cell in column) for column in zip(*table, strict=True)]
    for row in table:
        for cell, width in zip(row, widths, strict=True):
            cell.pad_right(width + _COLUMN_GAP - cell_len(cell.plain))
        print_truncated_line(Text().join(row))


def print_truncated_line(text: Text) -> None:
    text.rstrip()
    if stdout_console.is_terminal:
        text.truncate(stdout_console.width, overflow="ellipsis")
    stdout_console.print(text)
