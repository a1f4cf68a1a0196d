"""Rules that several subjects share."""

from collections.abc import Collection, Iterator, Sequence
from typing import TypeVar

from quorumbus import times
from quorumbus.definition.fields import Model, spellings
from quorumbus.definition.problems import KeyPath, Problem, listing, repeats, suggest
from quorumbus.definition.structure import given

Entry = TypeVar("Entry")


def entries(path: KeyPath, members: Sequence[Entry] | None) -> Iterator[tuple[KeyPath, Entry]]:
    return (((*path, index), member) for index, member in enumerate(members or ()))


def at_most_one(path: KeyPath, model: Model, *names: str) -> Iterator[Problem]:
    if len(keys := given(model, *names)) > 1:
        yield Problem((*path, keys[1]), f"{listing(keys, 'and')} exclude each other", "keep one")


def exactly_one(path: KeyPath, model: Model, what: str, *names: str) -> Iterator[Problem]:
    if not given(model, *names):
        keys = [spellings(type(model))[name][0] for name in names]
        yield Problem(path, f"{what} is incomplete", f"add {listing(keys, 'or')}")
    yield from at_most_one(path, model, *names)


def no_effect(path: KeyPath, model: Model, why: str, *names: str, fix: str = "") -> Iterator[Problem]:
    for key in given(model, *names):
        yield Problem((*path, key), f"`{key}` has no effect {why}", fix or "remove it")


def above_zero(path: KeyPath, model: Model, *names: str) -> Iterator[Problem]:
    for name in names:
        for key in given(model, name):
            if times.parse_duration(getattr(model, name)) == 0:
                yield Problem((*path, key), f"`{key}` is zero", "make it 1ms or more, or remove it")


def known_once(path: KeyPath, names: Sequence[str], known: Collection[str], what: str) -> Iterator[Problem]:
    yield from repeats(entries(path, names), f"in `{path[-1]}`,", "each counts once, so list it once")
    for place, name in entries(path, names):
        if name not in known:
            yield Problem(place, f"`{path[-1]}` names `{name}`, which is no {what}", suggest(name, known))


def threshold(path: KeyPath, needed: int | None, size: int) -> Iterator[Problem]:
    if needed is not None and needed > size:
        members = "is only 1 member" if size == 1 else f"are only {size} members"
        yield Problem(path, f"`{path[-1]}` is {needed}, but there {members}", f"make it at most {size}")
