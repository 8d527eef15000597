"""Patches YAML source to represent a new value, with a minimal text change.

Loading and dumping would reformat the whole source and lose comments near removed entries. Here only changed
entries are rewritten, and a comment inside one moves to the line above.
"""

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from switchyard.console.editor import yaml_emitter
from switchyard.console.editor.yaml_spans import Span, parse_spans
from switchyard.values.json import Json, encode

_COMMENT: Final = re.compile(r"(?<!\S)#.*")
_REMOVED: Final = object()


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


class _Entry(NamedTuple):
    key: str | None
    # Offset of the entry's key or dash.
    start: int
    span: Span
    old: Json
    new: Json


def patch_yaml(source: str, old: Json, new: Json) -> str:
    """Patch `source`, which parses to `old`, into `new`. Verify the result: anchors may spread a change."""
    root, masked_source = parse_spans(source)
    if root is None or old is None:
        return source + ("\n" if source[-1:].strip("\n") else "") + yaml_emitter.emit_document(new)
    patcher = _Patcher(source, masked_source)
    splices = patcher.patch_value(root, old, new)
    if splices is None:
        splices = [*patcher.replace_range(root.start, root.end, yaml_emitter.emit_block(new))]
    chunks, offset = [], 0
    for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
        chunks += [source[offset:start], text]
        offset = max(offset, end)
    return "".join([*chunks, source[offset:]])


class _Patcher:
    def __init__(self, source: str, masked_source: str) -> None:
        self._source, self._masked_source = source, masked_source

    def patch_value(self, span: Span, old: Json, new: Json) -> list[_Splice] | None:
        """Return the splices inside `span`, or None if the whole value must be rewritten."""
        if encode(old) == encode(new):
            return []
        if span.kind == "leaf" or type(old) is not type(new) or not (old and new):
            return None
        entries, added = (
            self._match_mapping_entries(span, old, new)
            if isinstance(old, dict)
            else self._match_sequence_entries(span, old, new)
        )
        if span.kind == "flow":
            return None if added else self._patch_flow_entries(entries)
        splices = [splice for entry in entries for splice in self._patch_entry(entry)]
        margin, end = " " * self._get_column(entries[0].start), self._find_line_end(span.end)
        lines = [line for key, value in added for line in yaml_emitter.emit_entry(key, value)]
        return [*splices, _Splice(end, end, "".join(f"\n{line and margin + line}" for line in lines))]

    def replace_range(self, start: int, end: int, lines: list[str]) -> Iterator[_Splice]:
        line_start, line_end = start - self._get_column(start), self._find_line_end(end)
        if len(lines) != 1:
            end = line_end  # A trailing comment would be orphaned, or become part of a block scalar.
        line_prefix = self._source[line_start:start]
        indent = " " * (len(line_prefix) - len(line_prefix.lstrip()))
        comments = "".join(
            f"{indent}{comment}\n" for comment in _COMMENT.findall(self._masked_source, start, end)
        )
        if lines or line_prefix.strip():
            margin = " " * len(line_prefix)
            yield _Splice(line_start, line_start, comments)
            yield _Splice(start, end, "\n".join(lines[:1] + [line and margin + line for line in lines[1:]]))
        else:
            yield _Splice(max(line_start - 1, 0), end, f"\n{comments}".removesuffix("\n"))

    def _patch_entry(self, entry: _Entry) -> Iterator[_Splice]:
        if entry.new is _REMOVED:
            yield from self.replace_range(entry.start, entry.span.end, [])
        elif (splices := self.patch_value(entry.span, entry.old, entry.new)) is None:
            yield from self.replace_range(
                entry.start, entry.span.end, yaml_emitter.emit_entry(entry.key, entry.new)
            )
        else:
            yield from splices

    def _patch_flow_entries(self, entries: list[_Entry]) -> list[_Splice] | None:
        splices: list[_Splice] = []
        for _, _, span, old, new in entries:
            if new is _REMOVED:
                return None
            inner_splices = self.patch_value(span, old, new)
            if inner_splices is None and (span.start == span.end or not yaml_emitter.can_use_flow_style(new)):
                return None
            splices += (
                self.replace_range(span.start, span.end, [yaml_emitter.emit_flow(new)])
                if inner_splices is None
                else inner_splices
            )
        return splices

    def _match_mapping_entries(
        self, span: Span, old: Json, new: Json
    ) -> tuple[list[_Entry], list[tuple[str | None, Json]]]:
        entries = []
        for key, value in zip(span.children[::2], span.children[1::2], strict=True):
            name = key.text if key.text in old else key.text.lower()  # `True:` names the port `true`.
            # A merge key (`<<`) is in neither `old` nor `new`, and is left unchanged.
            new_value = new.get(name, _REMOVED) if name in old else None
            entries.append(_Entry(name, key.start, value, old.get(name), new_value))
        source_keys = {entry.key for entry in entries}
        missing_entries = ((key, value) for key, value in new.items() if key not in source_keys)
        # Compare encoded JSON: `2.1` and `2.10` are equal but serialise differently.
        return entries, [
            (key, value)
            for key, value in missing_entries
            if key not in old or encode(old[key]) != encode(value)
        ]

    def _match_sequence_entries(
        self, span: Span, old: Json, new: Json
    ) -> tuple[list[_Entry], list[tuple[str | None, Json]]]:
        entries, matched_count = [], 0
        for item, value in zip(span.children, old, strict=True):
            is_retained = matched_count < len(new) and (
                len(old) == len(new) or _get_item_identity(value) == _get_item_identity(new[matched_count])
            )
            dash_offset = self._masked_source.rfind("-", 0, item.start)
            entries.append(
                _Entry(None, dash_offset, item, value, new[matched_count] if is_retained else _REMOVED)
            )
            matched_count += is_retained
        return entries, [(None, value) for value in new[matched_count:]]

    def _get_column(self, offset: int) -> int:
        return offset - self._source.rfind("\n", 0, offset) - 1

    def _find_line_end(self, offset: int) -> int:
        newline_offset = self._source.find("\n", offset)
        return len(self._source) if newline_offset < 0 else newline_offset


def _get_item_identity(item: Json) -> Json:
    return item.get("id", item) if isinstance(item, dict) else item
