"""Ways to walk a definition. None recurses, so a long chain or a deep tree cannot overflow the stack."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

from quorumbus.definition.fields import Model, spellings
from quorumbus.definition.problems import KeyPath

Node = TypeVar("Node", bound=Hashable)


def models_in(root: Model, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Model]]:
    """`root` and every model inside it, outer ones first."""
    waiting = [(path, root)]
    while waiting:
        path, model = waiting.pop()
        yield path, model
        keys = spellings(type(model))
        inner: list[tuple[KeyPath, Model]] = []
        for name, value in vars(model).items():
            if value is None:
                continue
            if isinstance(value, list):
                inner += [((*path, keys[name][0], i), v) for i, v in enumerate(value) if isinstance(v, Model)]
            elif isinstance(value, Model):
                inner.append(((*path, keys[name][0]), value))
        waiting += reversed(inner)


def given(model: Model, *names: str) -> list[str]:
    """The keys, as a file spells them, of those fields that are set."""
    return [spellings(type(model))[name][0] for name in names if getattr(model, name) is not None]


def cycles(edges: Mapping[Node, Iterable[Node]]) -> Iterator[list[Node]]:
    """Cycles that share no node; at least one if there is any."""
    finished: set[Node] = set()
    for root in edges:
        if root in finished:
            continue
        trail = {root: iter(edges[root])}
        while trail:
            node = next(reversed(trail))
            following = next(trail[node], None)
            if following is None:
                finished.add(trail.popitem()[0])
            elif following in trail:
                cycle = [trail.popitem()[0]]
                while cycle[-1] != following:
                    cycle.append(trail.popitem()[0])
                finished.update(cycle)
                yield cycle[::-1]
            elif following not in finished:
                trail[following] = iter(edges.get(following, ()))


def spell_cycle(names: list[str]) -> str:
    shown = names if len(names) <= 20 else [*names[:10], f"({len(names) - 15:,} more)", *names[-5:]]
    return " -> ".join([*shown, names[0]])
