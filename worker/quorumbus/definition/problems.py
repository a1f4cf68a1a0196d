"""What is wrong with a definition or a script, where, and how to put it right."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

KeyPath = tuple[str | int, ...]
"""The keys and indexes that lead to a value, spelt as in a file."""

_COMPARED = 200  # among more names than this none is suggested, so that many mistakes take linear time
_LISTED = 12


@dataclass(frozen=True, slots=True)
class Problem:
    path: KeyPath
    cause: str
    fix: str = ""
    file: str = ""
    line: int | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        parts = (place, "" if self.line else spell_path(self.path), self.cause)
        text = ": ".join(filter(None, parts)) + (f"; {self.fix}" if self.fix else "")
        return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


class DefinitionError(Exception):
    """Its text is one `FILE:LINE: cause; likely fix` line for each problem."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(dict.fromkeys(map(str, self.problems)))


def spell_path(path: KeyPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


def closest(word: str, known: Iterable[str]) -> str | None:
    candidates = {name.lower(): name for name in known}
    matches = get_close_matches(word[:200].lower(), candidates, n=1, cutoff=0.7)
    return candidates[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """The fix for an unknown name: the likely one, or else the choice."""
    names = list(islice(known, _COMPARED + 1))
    if len(names) > _COMPARED:
        return "check its spelling"
    if match := closest(word, names):
        return f"did you mean `{match}`?"
    return f"choose from {listing(names)}" if names else "declare it, or remove it"


def listing(names: Sequence[str], last: str = ",") -> str:
    quoted = [f"`{name}`" for name in names[:_LISTED]]
    if len(names) > _LISTED:
        return ", ".join([*quoted, "..."])
    joint = ", " if last == "," else f" {last} "
    return joint.join(filter(None, (", ".join(quoted[:-1]), *quoted[-1:])))


def repeats(named: Iterable[tuple[KeyPath, str]], what: str, fix: str) -> Iterator[Problem]:
    """One problem for each name after its first use."""
    seen: set[str] = set()
    for path, name in named:
        if name in seen:
            yield Problem(path, f"{what} `{name}` appears twice", fix)
        seen.add(name)
