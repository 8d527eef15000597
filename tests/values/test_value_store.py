from decimal import Decimal

import pytest

from switchyard.values.secrecy import FULLY_SENSITIVE
from switchyard.values.value_store import LazyValue, NotLoadedError, PagedList, ValueStore


def round_trip(container, schema, value_store):
    """Return `container` as the next turn decodes it, that turn's value store, and the stored values."""
    packed, stored = value_store.pack(container), value_store.drain_unsaved()
    new_store = ValueStore(value_store.last_key)
    return new_store.unpack(packed, schema), new_store, stored


@pytest.mark.parametrize("value", [None, Decimal("1.50"), 2**80, "\0é", {"z": [], "a": {}}])
def test_small_value_is_stored_inline(value):
    lazy_value, _, stored = round_trip(LazyValue.of(value, FULLY_SENSITIVE), LazyValue, ValueStore())

    assert (repr(lazy_value.get()), lazy_value.sensitive, stored) == (repr(value), FULLY_SENSITIVE, {})


def test_large_value_is_stored_once_and_loaded_lazily():
    large = LazyValue.of("x" * 2000)
    lazy_values, value_store, stored = round_trip([large, large], list[LazyValue], ValueStore())

    assert (len(stored), round_trip(lazy_values, list[LazyValue], value_store)[2]) == (1, {})
    with pytest.raises(NotLoadedError) as missing:
        lazy_values[0].get()
    assert missing.value.keys == list(stored)
    value_store.add_loaded(stored)
    assert lazy_values[1].get() == "x" * 2000


def test_paged_list_keeps_only_partial_page_inline():
    value_store, paged_list = ValueStore(), PagedList(page_items=4)
    for number in range(10):
        paged_list.append(number, value_store)

    paged_list, value_store, stored = round_trip(paged_list, PagedList[int], value_store)

    assert (paged_list.tail, len(stored), paged_list.get_item(9, value_store, list[int])) == ([8, 9], 2, 9)
    with pytest.raises(NotLoadedError):
        paged_list.get_item(0, value_store, list[int])
    value_store.add_loaded(stored)
    assert paged_list.read_all(value_store, list[int]) == list(range(10))
