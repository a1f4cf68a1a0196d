"""From files, folders and built definitions to a list of valid definitions."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from quorumbus.definition.file_forms import read_definition
from quorumbus.definition.model import Definition
from quorumbus.definition.problems import DefinitionError, Problem, suggest
from quorumbus.definition.validation import validate

SUFFIXES = (".yaml", ".yml", ".json")
Source = str | os.PathLike[str] | Definition


@dataclass(frozen=True, slots=True)
class _Loaded:
    definition: Definition
    place: Callable[[Problem], Problem]


def to_stderr(warning: str) -> None:
    print(warning, file=sys.stderr)


def load(sources: Iterable[Source], *, warn: Callable[[str], None] = to_stderr) -> list[Definition]:
    """The definitions in the order given. Raises DefinitionError with the problems of all of them."""
    loaded: list[_Loaded] = []
    problems: list[Problem] = []
    all_read = True
    for source in _expand(sources, problems):
        if isinstance(source, Definition):
            loaded.append(_built(source))
            problems += map(loaded[-1].place, validate(source))
            continue
        try:
            loaded.append(_Loaded(*read_definition(source, warn)))
        except DefinitionError as error:
            problems += error.problems
            all_read = False
    problems += _repeated_names(loaded)
    if all_read:  # else a child that seems unknown may be in a refused file
        problems += _unknown_children(loaded)
    if problems:
        raise DefinitionError(problems)
    return [entry.definition for entry in loaded]


def _built(definition: Definition) -> _Loaded:
    return _Loaded(definition, lambda problem: replace(problem, file=f"definition {definition.name}"))


def _expand(sources: Iterable[Source], problems: list[Problem]) -> Iterator[Path | Definition]:
    """A file that is named twice, by itself and through its folder, is read once."""
    seen: set[str] = set()
    for source in sources:
        if isinstance(source, Definition):
            yield source
            continue
        files = _files_in(Path(source)) if os.path.isdir(source) else [Path(source)]
        if not files:
            fix = f"add a file that ends in {', '.join(SUFFIXES)}"
            problems.append(Problem((), "this folder holds no definition", fix, os.fspath(source)))
        for file in files:
            if (real := os.path.realpath(file)) not in seen:
                seen.add(real)
                yield file


def _files_in(folder: Path) -> list[Path]:
    """Dot-entries are editors' leftovers, or the plumbing of a mounted ConfigMap."""
    return sorted(f for f in folder.glob("[!.]*") if f.suffix.lower() in SUFFIXES and not f.is_dir())


def _repeated_names(loaded: list[_Loaded]) -> Iterator[Problem]:
    first: dict[str, _Loaded] = {}
    for entry in loaded:
        name = entry.definition.name
        if first.setdefault(name, entry) is not entry:
            other = first[name].place(Problem((), "")).file
            yield entry.place(Problem(("name",), f"the name `{name}` is taken by {other}", "rename one"))


def _unknown_children(loaded: list[_Loaded]) -> Iterator[Problem]:
    by_name = {entry.definition.name: entry.definition for entry in loaded}
    for entry in loaded:
        for index, binding in enumerate(entry.definition.spec.bindings):
            if (wanted := binding.sub_case) is None:
                continue
            path = ("spec", "bindings", index, "subCase")
            if (child := by_name.get(wanted.name)) is None:
                fix = f"load its file too, or {suggest(wanted.name, by_name)}"
                yield entry.place(Problem((*path, "name"), f"unknown child definition `{wanted.name}`", fix))
                continue
            for key in ("namespace", "version"):
                asked, actual = getattr(wanted, key), getattr(child, key)
                if asked is not None and asked != actual:
                    has = f"has {key} `{actual}`" if actual else f"has no {key}"
                    cause = f"the child definition `{child.name}` {has}, not `{asked}`"
                    yield entry.place(
                        Problem((*path, key), cause, f"make them agree, or remove `{key}` here")
                    )
