"""Lazily loaded values, so that the cost of a turn does not grow with the size of the values it holds.

A small value is stored inline in the snapshot. A large one, and each full page of a long list, is stored
once under a key and loaded only by a turn that reads it: the read raises `NotLoadedError`, the caller
adds the bytes to the `ValueStore`, and the step is rerun.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Final, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from switchyard.values.json import Json, create_decoder, create_encoder, decode, encode
from switchyard.values.secrecy import Secrecy

T = TypeVar("T")

# Roughly the size at which rewriting a value every turn costs more than a separate row.
MAX_INLINE_BYTES = 1024
# A list's partial page is rewritten every turn, so pages are short.
PAGE_ITEMS = 32
# The execution's input has its own row, and is never stored again.
INPUT_KEY: Final = 0
# The interval between allocated keys. The pages of a list use consecutive keys within one interval.
_KEY_STRIDE: Final = 2**20
_MAX_PREFETCH_PAGES: Final = 256
_NOT_DECODED: Final[Json] = object()
_EXTERNAL_PLACEHOLDER: Final = Raw(b"null")


class NotLoadedError(Exception):
    def __init__(self, keys: Iterable[int]) -> None:
        self.keys = list(keys)


class _ExternalValue:
    """A value that is too large to store inline. It gets its key when it is first packed."""

    __slots__ = ("encoded", "key", "size", "value", "value_store")
    value_store: "ValueStore"

    def __init__(self, size: int, encoded: bytes | None = None, value: Json = _NOT_DECODED) -> None:
        self.size, self.encoded, self.value = size, encoded, value
        self.key: int | None = None

    def get_encoded(self) -> bytes:
        if self.encoded is None:
            assert self.key is not None
            self.encoded = self.value_store.get_loaded(self.key)
        return self.encoded


class LazyValue(Struct, array_like=True, omit_defaults=True, eq=False, dict=True):
    """One JSON value. It stays encoded until it is read, so unread values cost a turn little."""

    inline: Raw
    sensitive: Secrecy = 0
    external: _ExternalValue | None = None
    # For an error whose message is sensitive: the text to record instead, if not just `***`.
    redacted_message: str = ""
    # A small value, once decoded. With no annotation it is not a field, so it is not stored.
    value = _NOT_DECODED

    @classmethod
    def of(cls, value: Json, sensitive: Secrecy = 0, encoded: bytes | None = None) -> "LazyValue":
        encoded = encoded or encode(value)
        if len(encoded) > MAX_INLINE_BYTES:
            return cls(_EXTERNAL_PLACEHOLDER, sensitive, _ExternalValue(len(encoded), encoded, value))
        lazy_value = cls(Raw(encoded), sensitive)
        lazy_value.value = value
        return lazy_value

    @classmethod
    def from_json(cls, encoded: bytes, sensitive: Secrecy = 0) -> "LazyValue":
        return cls.of(_NOT_DECODED, sensitive, encoded)

    @property
    def size(self) -> int:
        """The encoded size in bytes."""
        return self.external.size if self.external else len(self.inline)

    @property
    def is_loaded(self) -> bool:
        return self.external is None or self.external.encoded is not None

    def get(self) -> Json:
        # Many instances may share an external value, which is decoded once.
        container = self.external or self
        if container.value is _NOT_DECODED:
            container.value = decode(self.get_encoded())
        return container.value

    def get_encoded(self) -> bytes:
        return self.external.get_encoded() if self.external else bytes(self.inline)


class ValueStore:
    """The stored values of one execution that this turn has loaded or created."""

    def __init__(self, last_key: int = INPUT_KEY) -> None:
        self.last_key = last_key
        self._loaded: dict[int, bytes] = {}
        self._external_values: dict[int, _ExternalValue] = {}
        self._pages: dict[int, list[Any]] = {}
        self._unsaved: dict[int, object] = {}
        self._prefetch_pages = 0

    def add_loaded(self, loaded: Mapping[int, bytes]) -> None:
        self._loaded.update(loaded)

    def get_loaded(self, key: int) -> bytes:
        if key not in self._loaded:
            raise NotLoadedError([key])
        return self._loaded[key]

    def allocate_key(self) -> int:
        self.last_key += _KEY_STRIDE
        return self.last_key

    def create_reference(self, key: int, size: int) -> LazyValue:
        return LazyValue(_EXTERNAL_PLACEHOLDER, 0, self._get_external(key, size))

    def read_all(self, lazy_values: list[LazyValue]) -> list[Json]:
        """Return the decoded `lazy_values`, requesting all missing ones in one batch."""
        unloaded = (
            lazy_value.external
            for lazy_value in lazy_values
            if lazy_value.external and lazy_value.external.encoded is None
        )
        self.require_loaded(external.key for external in unloaded if external.key is not None)
        return [lazy_value.get() for lazy_value in lazy_values]

    def require_loaded(self, keys: Iterable[int]) -> None:
        if missing := [key for key in keys if key not in self._loaded and key not in self._pages]:
            raise NotLoadedError(missing)

    def add_page(self, key: int, items: list[Any]) -> None:
        self._pages[key] = self._unsaved[key] = items

    def get_page(self, key: int, page_keys: range, schema: Any) -> list[Any]:
        if key not in self._pages:
            if key not in self._loaded:
                # Prefetch: a turn that reads one page usually reads many, in either direction.
                prefetch_count = self._prefetch_pages
                self._prefetch_pages = min(4 * prefetch_count + 1, _MAX_PREFETCH_PAGES)
                self.require_loaded(
                    nearby_key
                    for nearby_key in range(key - prefetch_count, key + prefetch_count + 1)
                    if nearby_key in page_keys
                )
            self._pages[key] = self.unpack(self._loaded[key], schema)
        return self._pages[key]

    def unpack(self, packed: bytes | Raw, schema: type[T]) -> T:
        return create_decoder(schema, self._unpack_external)(packed)

    def pack(self, container: object) -> bytes:
        """Encode `container`, and mark its new external values as unsaved."""
        return create_encoder(self._pack_external)(container)

    def drain_unsaved(self) -> dict[int, bytes]:
        """Return and clear the unsaved values, which must be stored with the packed data."""
        drained = {}
        while self._unsaved:
            key, content = self._unsaved.popitem()
            drained[key] = self.pack(content)
        return drained

    def _get_external(self, key: int, size: int) -> _ExternalValue:
        external = self._external_values.get(key)
        if external is None:
            external = self._external_values[key] = _ExternalValue(size)
            external.key, external.value_store = key, self
        return external

    def _unpack_external(self, _: type, packed: list[int]) -> _ExternalValue:
        return self._get_external(*packed)

    def _pack_external(self, external: _ExternalValue) -> tuple[int, int]:
        if external.key is None:
            external.key = self.allocate_key()
            self._unsaved[external.key] = Raw(external.get_encoded())
        return external.key, external.size


class PagedList(Struct, Generic[T], array_like=True):
    """An append-only list whose full pages are stored outside the snapshot.

    Readers pass the `schema` of a page, `list[T]`, because `T` is not available at run time.
    """

    page_items: int = msgspec.field(default_factory=lambda: PAGE_ITEMS)
    size: int = 0
    key: int = 0
    tail: list[T] = []

    def append(self, item: T, value_store: ValueStore) -> None:
        self.tail.append(item)
        self.size += 1
        if len(self.tail) == self.page_items:
            self.key = self.key or value_store.allocate_key()
            value_store.add_page(self._get_page_keys()[-1], self.tail)
            self.tail = []

    def get_item(self, index: int, value_store: ValueStore, schema: type[list[T]]) -> T:
        page, offset = divmod(index, self.page_items)
        keys = self._get_page_keys()
        items: list[T] = value_store.get_page(keys[page], keys, schema) if page < len(keys) else self.tail
        return items[offset]

    def read_all(self, value_store: ValueStore, schema: type[list[T]]) -> list[T]:
        keys = self._get_page_keys()
        value_store.require_loaded(keys)
        return [item for key in keys for item in value_store.get_page(key, keys, schema)] + self.tail

    def _get_page_keys(self) -> range:
        return range(self.key, self.key + self.size // self.page_items)
