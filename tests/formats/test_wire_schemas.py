"""msgspec ignores unknown fields, so renaming a stored field without `field(name=...)` loses state silently."""

import msgspec

from tests.formats.wire_schemas import STORED_TYPES, describe_types, read_pinned_lines


def test_stored_fields_keep_their_wire_names_types_and_defaults():
    assert sorted(read_pinned_lines() - describe_types(STORED_TYPES)) == []


def test_new_stored_fields_are_pinned():
    unpinned = describe_types(STORED_TYPES) - read_pinned_lines()

    assert sorted(unpinned) == [], "run `python -m tests.formats.wire_schemas`"


def test_only_an_unpinned_rename_changes_the_description():
    def describe_struct(*field):
        return describe_types({"stored": msgspec.defstruct("Stored", [field])})

    original = describe_struct("count", int)

    assert describe_struct("row_count", int, msgspec.field(name="count")) == original
    assert describe_struct("row_count", int) != original
