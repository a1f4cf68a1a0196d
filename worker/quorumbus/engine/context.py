"""A case's context, stored key by key, with the older values that running work started on.

Values are never changed in place, so a view can be handed out without a copy.
"""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

from quorumbus import values
from quorumbus.engine.records import Entry, Header, PastEntry
from quorumbus.values import Json, JsonObject

ERRORS = "errors"
_VALUE, _ERROR, _PAST = "c", "e", "h"


class MergeConflict(Exception):
    pass


class Context:
    __slots__ = (
        "_dirty",
        "_errors",
        "_header",
        "_holders",
        "_last_held",
        "_past",
        "_values",
        "_versions",
        "_view",
    )

    def __init__(self, header: Header, dirty: dict[str, Any]) -> None:
        self._header = header
        self._dirty = dirty
        self._values: JsonObject = {}
        self._errors: JsonObject = {}
        self._versions: dict[str, int] = {}
        self._past: dict[str, PastEntry] = {}
        self._holders: dict[int, int] = {}
        self._last_held = 0
        """The newest version that is held, or 0."""
        self._view: JsonObject | None = None

    def view(self) -> JsonObject:
        if self._view is None:
            self._view = _compose(self._values, self._errors)
        return self._view

    def subset(self, keys: frozenset[str] | None) -> JsonObject:
        """Enough of the view for an expression that reads only `keys`."""
        if keys is None or ERRORS in keys:
            return self.view()
        return {key: self._values[key] for key in keys if key in self._values}

    def view_at(self, version: int) -> JsonObject:
        """The view as it was when `hold` returned `version`."""
        if version == self._header.context_version:
            return self.view()
        entries = [(p.version, p.field, p.value) for p in self._past.values() if version < p.replaced]
        for prefix, current in ((_VALUE, self._values), (_ERROR, self._errors)):
            entries += [(self._versions[prefix + key], prefix + key, value) for key, value in current.items()]
        parts: dict[str, JsonObject] = {_VALUE: {}, _ERROR: {}}
        for written, field, value in sorted(entries):
            if written <= version:
                parts[field[0]][field[1:]] = value
        return _compose(parts[_VALUE], parts[_ERROR])

    def hold(self, version: int | None = None) -> int:
        if version is None:
            version = self._header.context_version
        self._holders[version] = self._holders.get(version, 0) + 1
        if version > self._last_held:
            self._last_held = version
        return version

    def release(self, version: int) -> None:
        holders = self._holders
        if holders[version] > 1:
            holders[version] -= 1
            return
        del holders[version]
        if version == self._last_held:
            self._last_held = next(reversed(holders), 0)  # they are in the order of their versions
        if self._past and len(self._past) > 2 * len(holders):
            self._forget_unheld()

    def write(self, key: str, value: Json) -> bool:
        """Whether anything changed."""
        return self._write(_VALUE, self._values, key, value)

    def merge(self, update: JsonObject, strategy: str = "LAST_WRITER_WINS") -> list[str]:
        """The keys that changed. A conflict under FAIL writes nothing."""
        current = self._values
        if strategy == "FIRST_WRITER_WINS":
            update = {key: value for key, value in update.items() if current.get(key) is None}
        elif strategy == "DEEP_MERGE":
            update = {key: _deep_merge(current.get(key), value) for key, value in update.items()}
        elif strategy == "FAIL":
            for key, value in update.items():
                if current.get(key) is not None and not values.same(current[key], value):
                    raise MergeConflict(f"the context already holds another value under {key!r}")
        return [key for key, value in update.items() if self._write(_VALUE, current, key, value)]

    def write_error(self, name: str, message: str | None, reason: str | None) -> bool:
        return self._write(_ERROR, self._errors, name, {"message": message, "reason": reason})

    def clear_error(self, name: str) -> None:
        """Only while nothing runs, since no older value is kept."""
        if self._errors.pop(name, None):
            self._dirty[_ERROR + name] = self._view = None
            self._header.context_version += 1

    def restore(self, fields: dict[str, Any], held: Iterable[int]) -> None:
        for field, entry in sorted(fields.items(), key=lambda pair: pair[1].version):
            if field[0] == _PAST:
                self._past[field] = entry
            else:
                (self._values if field[0] == _VALUE else self._errors)[field[1:]] = entry.value
                self._versions[field] = entry.version
        for version in sorted(held):
            self.hold(version)

    def _write(self, prefix: str, part: JsonObject, key: str, value: Json) -> bool:
        is_replaced = key in part
        if is_replaced and values.same(part[key], value):
            return False
        field, version = prefix + key, self._header.context_version + 1
        if is_replaced:
            written = self._versions[field]
            if written <= self._last_held:
                name = f"{_PAST}{written}"
                self._past[name] = self._dirty[name] = PastEntry(field, written, version, part[key])
            del part[key]  # jq can see the order of keys, so it must be the one that `restore` gives
        part[key] = value
        self._header.context_version = self._versions[field] = version
        self._dirty[field] = Entry(version, value)
        self._view = None
        return True

    def _forget_unheld(self) -> None:
        held = sorted(self._holders)
        for name, past in list(self._past.items()):
            if bisect_left(held, past.version) == bisect_left(held, past.replaced):
                del self._past[name]
                self._dirty[name] = None


def _compose(entries: JsonObject, errors: JsonObject) -> JsonObject:
    if not errors:
        return entries.copy()
    own = entries.get(ERRORS)
    return entries | {ERRORS: own | errors if isinstance(own, dict) else errors.copy()}


def _deep_merge(old: Json, new: Json) -> Json:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _deep_merge(old.get(key), value) for key, value in new.items()}
    return new
