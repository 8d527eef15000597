"""ruamel.yaml's event parser, with its handling of whitespace corrected.

Its scanner rejects most tabs, which YAML 1.2 allows anywhere except in indentation, and it fails on
whitespace-only lines at the start of a block scalar.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any, Final

from ruamel.yaml import YAML
from ruamel.yaml.scanner import Scanner, ScannerError

# As defined by ruamel.yaml. Its reader returns NUL at the end of the input.
_LINE_ENDS: Final = "\0\r\n\x85\u2028\u2029"


def parse_events(source: bytes | str) -> Iterator[Any]:
    """Yield the events of `source`, with marks that refer to the unmodified text."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _Scanner
    yield from yaml.parse(source)


def _treat_tabs_as_spaces(scan: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a scanner method that reads within one line, and accepts only a space as a separator."""

    def scan_with_tabs(scanner: Scanner, *arguments: Any) -> Any:
        peek = scanner.reader.peek
        scanner.reader.peek = lambda index=0: peek(index).replace("\t", " ")
        try:
            return scan(scanner, *arguments)
        finally:
            del scanner.reader.peek

    return scan_with_tabs


class _Scanner(Scanner):
    scan_block_scalar_indicators = _treat_tabs_as_spaces(Scanner.scan_block_scalar_indicators)
    scan_block_scalar_ignored_line = _treat_tabs_as_spaces(Scanner.scan_block_scalar_ignored_line)
    scan_directive = _treat_tabs_as_spaces(Scanner.scan_directive)
    scan_tag = _treat_tabs_as_spaces(Scanner.scan_tag)

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        while self.reader.peek() == "\t":
            self._scan_whitespace()
            super().scan_to_next_token()

    def scan_plain_spaces(self, indent: int, start_mark: Any) -> list[str] | None:
        """Return the folded whitespace after a word of a plain scalar, or None at the end of the document."""
        whitespace = self._scan_whitespace()
        breaks = []
        while line_break := self.scan_line_break():
            breaks.append(line_break)
            self.allow_simple_key = True
            if self.check_document_start() or self.check_document_end():
                return None
            self._scan_whitespace()
        if not breaks:
            return [whitespace] if whitespace else []
        return (breaks[1:] or [" "]) if breaks[0] == "\n" else breaks

    def scan_block_scalar_indentation(self) -> tuple[list[str], int, Any]:
        """Take the indentation from the first non-blank line, ignoring the length of earlier blank lines."""
        breaks, end_mark = self._scan_blank_lines(self.indent + 1, max_spaces=sys.maxsize)
        return breaks, self.reader.column, end_mark

    def scan_block_scalar_breaks(self, indent: int) -> tuple[list[str], Any]:
        return self._scan_blank_lines(indent, max_spaces=indent)

    def _scan_blank_lines(self, indent: int, max_spaces: int) -> tuple[list[str], Any]:
        """Consume blank lines, then up to `max_spaces` spaces. A tab from column `indent` on is content."""
        reader = self.reader
        breaks: list[str] = []
        while True:
            end_mark = reader.get_mark()
            while reader.column < max_spaces and reader.peek() == " ":
                reader.forward()
            if reader.column < indent and reader.peek(length := self._count_whitespace()) in _LINE_ENDS:
                reader.forward(length)
            if not (line_break := self.scan_line_break()):
                return breaks, end_mark
            breaks.append(line_break)

    def _scan_whitespace(self) -> str:
        """Consume spaces and tabs. Raises ScannerError for a tab that indents block content."""
        reader, length = self.reader, self._count_whitespace()
        whitespace: str = reader.prefix(length)
        if "\t" in whitespace and not self.flow_level and reader.peek(length) not in "#" + _LINE_ENDS:
            if reader.column + whitespace.index("\t") <= self.indent:
                raise ScannerError(None, None, "a tab cannot indent a line; use spaces", reader.get_mark())
            # The column after a tab is undefined, so no block collection can start there.
            self.allow_simple_key = False
        reader.forward(length)
        return whitespace

    def _count_whitespace(self) -> int:
        length = 0
        while self.reader.peek(length) in " \t":
            length += 1
        return length
