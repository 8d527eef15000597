"""Start and end offsets of each value in YAML source."""

import re
from dataclasses import dataclass, field
from typing import Final, Literal

from ruamel.yaml import events

from switchyard.definition.yaml_events import parse_events

_COLON: Final = re.compile(r"[ \t]*:")


@dataclass(slots=True)
class Span:
    # An alias is a leaf, regardless of the value it refers to.
    kind: Literal["leaf", "block", "flow"]
    start: int
    end: int
    text: str = ""
    # A sequence's items, or a mapping's alternating keys and values.
    children: list["Span"] = field(default_factory=list)
    is_mapping: bool = False

    @property
    def expects_value(self) -> bool:
        return self.is_mapping and len(self.children) % 2 == 1


def parse_spans(source: str) -> tuple[Span | None, str]:
    """Return the root span, and `source` with its scalars masked so that every `#` starts a comment."""
    open_spans, masked_source = [Span("block", 0, 0)], list(source)
    for event in parse_events(source):
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, events.CollectionStartEvent):
            span = Span("flow" if event.flow_style else "block", start, end)
            span.is_mapping = isinstance(event, events.MappingStartEvent)
            open_spans[-1].children.append(span)
            open_spans.append(span)
        elif isinstance(event, events.CollectionEndEvent):
            span = open_spans.pop()
            # The parser reports a block's end at the next token, after any comments.
            span.end = end if span.kind == "flow" else span.children[-1].end
        elif isinstance(event, events.ScalarEvent | events.AliasEvent):
            end = start + len(source[start:end].rstrip())
            if start == end and open_spans[-1].expects_value:
                # The parser locates an omitted value after the next token instead of after its key.
                start = end = _skip_colon(source, open_spans[-1].children[-1].end)
            open_spans[-1].children.append(Span("leaf", start, end, getattr(event, "value", "")))
            if getattr(event, "style", None) in ("|", ">"):
                start += len(source[start:end].partition("\n")[0])  # The header line may have a comment.
            masked_source[start:end] = "_" * (end - start)
    return next(iter(open_spans[0].children), None), "".join(masked_source)


def _skip_colon(source: str, key_end: int) -> int:
    colon = _COLON.match(source, key_end)
    return colon.end() if colon else key_end
