"""One file, in the full, bare or scenario form, as a definition."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from quorumbus.definition.fields import FROM_FILE, NAME_RULE, Name, spellings
from quorumbus.definition.model import Definition
from quorumbus.definition.model_errors import likely_key, reword, written_path
from quorumbus.definition.problems import DefinitionError, KeyPath, Problem
from quorumbus.definition.structure import models_in
from quorumbus.definition.validation import validate
from quorumbus.definition.yaml_reader import Document, read_yaml
from quorumbus.values import Json, JsonObject

HOSTING_KEYS = ("cbr", "cbrConfig", "episodic", "layers", "lifecycleScope")
"""CaseHub's keys for agent memory and hosting, which load with a warning."""
HEADER_KEYS = ("name", "description")
"""What the bare and scenario forms may hold besides the keys of `spec`."""
SCHEMA_KEY = "$schema"
"""How a JSON file tells an editor where its schema is."""


def read_definition(
    file: Path, warn: Callable[[str], None]
) -> tuple[Definition, Callable[[Problem], Problem]]:
    """A valid definition, and a function that gives a later problem its line."""
    reading = _Reading(read_yaml(file), file.stem)
    try:
        return reading.definition(), reading.place
    finally:
        for warning in reading.warnings.values():
            warn(str(warning))


class _Reading:
    def __init__(self, document: Document, stem: str) -> None:
        self.warnings: dict[str, Problem] = {}
        self._document = document
        self._is_full = isinstance(document.value, dict) and "spec" in document.value
        self._problems: list[Problem] = []
        self._incomplete: set[KeyPath] = set()
        self._value = self._full_form(stem)
        self._keep_version_digits()

    def place(self, problem: Problem) -> Problem:
        return self._document.place(replace(problem, path=self._in_file(problem.path)))

    def definition(self) -> Definition:
        definition = self._parse()
        if definition is not None:
            self._problems += _empty_keys(definition)
            # What was wrongly written is missing from the model, so further complaints near it would mislead.
            damaged = self._incomplete | {_entry(problem.path) for problem in self._problems}
            self._problems += [found for found in validate(definition) if _entry(found.path) not in damaged]
        if definition is None or self._problems:
            raise DefinitionError(sorted(map(self.place, self._problems), key=lambda found: found.line or 0))
        return definition

    def _full_form(self, stem: str) -> JsonObject:
        value = self._document.value
        if isinstance(value, list):
            value = {"steps": value}
        if not isinstance(value, dict):
            cause = "the file is empty" if value is None else "the file holds no definition"
            raise DefinitionError([self.place(Problem((), cause, "start it with `bindings:` or `steps:`"))])
        value = {key: member for key, member in value.items() if key != SCHEMA_KEY}
        if self._is_full:
            return value
        spec = {key: member for key, member in value.items() if key not in HEADER_KEYS}
        header = {key: value[key] for key in HEADER_KEYS if key in value}
        return {"name": header.get("name") or self._name_from(stem), **header, "spec": spec}

    def _name_from(self, stem: str) -> str:
        try:
            return TypeAdapter[str](Name).validate_python(stem)
        except ValidationError:
            cause = f"the definition is named after its file, and `{stem}` is not a valid name"
            self._problems.append(Problem(("name",), cause, f"add `name:` or rename the file: {NAME_RULE}"))
            return "unnamed"

    def _in_file(self, path: KeyPath) -> KeyPath:
        if self._is_full or path[:1] != ("spec",):
            return path
        return path[2:] if isinstance(self._document.value, list) else path[1:]

    def _keep_version_digits(self) -> None:
        paths: list[KeyPath] = [("version",), ("dsl",)]
        if isinstance(bindings := self._at(("spec", "bindings")), list):
            paths += [("spec", "bindings", index, "subCase", "version") for index in range(len(bindings))]
        for path in paths:
            if type(self._at(path)) in (int, float):
                self._at(path[:-1])[path[-1]] = self._document.text(self._in_file(path))

    def _at(self, path: KeyPath) -> Any:
        try:
            return reduce(getitem, path, self._value)  # type: ignore[arg-type]
        except (LookupError, TypeError):
            return None

    def _parse(self) -> Definition | None:
        """Where it can, it mends what it refuses and goes on, so that one run shows all the errors."""
        try:
            return _model(self._value)
        except ValidationError as error:
            errors = error.errors(include_url=False)
            unknown = {written_path(e, self._value) for e in errors if e["type"] == "extra_forbidden"}
            problems = reword(error, self._value, Definition)
        for problem in problems:
            key = str(problem.path[-1]) if problem.path else ""
            if problem.path in unknown and key in HOSTING_KEYS:
                cause = f"warning: `{key}` is ignored, as agent memory and hosting are not provided"
                self.warnings.setdefault(key, self.place(Problem(problem.path, cause)))
            elif not self._is_full and problem.path == ("spec", key) and key in _FULL_FORM_KEYS:
                fix = "move the bindings and the rest under `spec:`"
                self._problems.append(Problem(problem.path, f"`{key}` needs the full form", fix))
            else:
                self._problems.append(problem)
        for problem in problems:
            self._mend(problem.path, problem.path in unknown)
        try:
            return _model(self._value)
        except ValidationError as error:
            remaining = reword(error, self._value, Definition)
        self._problems = self._problems or remaining
        for problem in remaining:
            self._set_aside(problem.path)
        try:
            return _model(self._value)
        except ValidationError:
            return None

    def _set_aside(self, path: KeyPath) -> None:
        """Takes a broken part out of a binding, unless other entries may depend on what it says."""
        if path[:2] != ("spec", "bindings") or len(path) < 4 or path[3] in ("name", "subCase", "steps"):
            return
        binding = self._at(path[:3])
        if isinstance(binding, dict):
            self._incomplete.add(path[:3])
            binding.pop(path[3], None)
            binding.setdefault("on", {"cloudEvent": "unknown"})

    def _mend(self, path: KeyPath, is_unknown: bool) -> None:
        parent: Json = self._at(path[:-1])
        if not isinstance(parent, dict) or path[-1] not in parent or path[-1] in ("step", "groupId"):
            return
        if is_unknown:
            value = parent.pop(path[-1])
            if path[-1] not in HOSTING_KEYS and (key := likely_key(Definition, path)):
                parent.setdefault(key, value)
        elif not isinstance(parent[path[-1]], dict | list):
            del parent[path[-1]]


_FULL_FORM_KEYS = {field.alias for field in Definition.model_fields.values()}


def _model(value: JsonObject) -> Definition:
    return Definition.model_validate(value, by_name=False, context=FROM_FILE)


def _entry(path: KeyPath) -> KeyPath:
    """The innermost binding, step or other list entry that holds a path, or else the top level."""
    while path and not isinstance(path[-1], int):
        path = path[:-1]
    return path


def _empty_keys(definition: Definition) -> Iterator[Problem]:
    """A key with nothing after it is mostly a slip of indentation, and would drop a guard in silence."""
    for path, model in models_in(definition):
        for name in model.model_fields_set - {"description", "summary", "data"}:
            if getattr(model, name) is None:
                key = spellings(type(model))[name][0]
                yield Problem((*path, key), f"`{key}` has no value", "give it a value, or remove it")
