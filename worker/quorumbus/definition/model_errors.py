"""pydantic's errors, reworded for the person who wrote the file."""

from collections import defaultdict
from collections.abc import Iterator
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from quorumbus.definition.fields import NAME_PATTERN, NAME_RULE, ScalarForMap, spellings
from quorumbus.definition.problems import KeyPath, Problem, closest, listing, spell_path, suggest
from quorumbus.definition.yaml_reader import Document
from quorumbus.values import Json

_EXPECTED = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "dict_type": "a map",
    "int_from_float": "a whole number",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "list_type": "a list",
    "model_type": "a map",
    "string_type": "text",
}
TOP_LEVEL = "the top level"
_BOUNDS = {"greater_than_equal": "at least", "greater_than": "above", "less_than_equal": "at most"}


def validation_problems(error: ValidationError, document: Document, model: type[BaseModel]) -> list[Problem]:
    """For an error that `model.model_validate(document.value)` raised."""
    return [document.place(problem) for problem in reword(error, document.value, model)]


def reword(error: ValidationError, value: Json, model: type[BaseModel]) -> list[Problem]:
    by_path: dict[KeyPath, list[ErrorDetails]] = defaultdict(list)
    for details in error.errors(include_url=False):
        by_path[written_path(details, value)].append(details)
    around = {path[:length] for path in by_path for length in range(len(path))}
    misspelt = {
        (*path[:-1], likely_key(model, path))
        for path, found in by_path.items()
        if found[0]["type"] == "extra_forbidden"
    }
    problems = []
    for path, found in by_path.items():
        # Each side of a union fails by itself. The side that the value's type fits has the real cause.
        telling = [details for details in found if not _expectation(details)]
        if not telling:
            if path not in around:
                problems.append(_wrong_type(path, found, model))
        elif not (telling[0]["type"] == "missing" and path in misspelt):
            problems.append(Problem(path, *_cause_and_fix(path, telling[0], model)))
    return problems


def written_path(details: ErrorDetails, value: Json) -> KeyPath:
    """An error's location, without the union tags and expanded shorthands that no file shows."""
    path: KeyPath = ()
    for part in details["loc"]:
        in_list = isinstance(value, list | tuple) and isinstance(part, int)
        if in_list or (isinstance(value, dict) and part in value):
            path, value = (*path, part), value[part]
    return (*path, details["loc"][-1]) if details["type"] == "missing" else path


def likely_key(model: type[BaseModel], path: KeyPath) -> str | None:
    return closest(str(path[-1]), _keys_at(model, path[:-1])) if path else None


def _cause_and_fix(path: KeyPath, details: ErrorDetails, model: type[BaseModel]) -> tuple[str, str]:
    kind, context, given = details["type"], details.get("ctx", {}), details["input"]
    subject = _subject(path)
    if kind == "extra_forbidden":
        return _unknown_key(path, model)
    if kind == "missing":
        return f"{subject} is missing from {_subject(path[:-1])}", "add it"
    if kind == "value_error":
        return f"{subject}: {context['error']}", ""
    if kind in _BOUNDS:
        return f"{subject} is {given}", f"make it {_BOUNDS[kind]} {next(iter(context.values()))}"
    if kind in ("too_short", "string_too_short"):
        return f"{subject} is empty", "fill it in, or remove it"
    if kind == "string_pattern_mismatch" and context["pattern"] == NAME_PATTERN:
        return f"{subject}: {_shown(given)} is not a valid name", NAME_RULE
    return f"{subject}: {details['msg'][0].lower()}{details['msg'][1:]}", ""


def _unknown_key(path: KeyPath, model: type[BaseModel]) -> tuple[str, str]:
    key = str(path[-1])
    known = _keys_at(model, path[:-1]) or _keys_at(model, (*path[:-1], 0))  # one map may stand for a list
    if key in known:
        return f"`{key}` is given under two spellings", "keep one"
    cause = f"unknown key `{key}` in {_subject(path[:-1])}"
    if key == "name" and "step" in known:
        return cause, "a step is named with `step:`"
    if owners := [inner for inner in known if key in _keys_at(model, (*path[:-1], inner))]:
        return cause, f"it belongs under {listing(owners, 'or')}"
    if len(path) > 1 and not likely_key(model, path) and key in _keys_at(model, path[:-2]):
        return cause, "it belongs one level further out"
    return cause, suggest(key, known) if known else "remove it"


def _wrong_type(path: KeyPath, found: list[ErrorDetails], model: type[BaseModel]) -> Problem:
    given = found[0]["input"]
    expected = list(dict.fromkeys(map(_expectation, found)))
    if "a map" in expected and path and (short := _shorthand_at(model, path)):
        expected.insert(0, short)
    fix = ""
    if given is None:
        fix = "give it a value, or remove it"
    elif "a whole number" in expected and str(given).removesuffix(".0").isdecimal():
        fix = "remove the quotes" if isinstance(given, str) else "remove the `.0`"
    elif "text" in expected and not (isinstance(given, list) and "a map" in expected):
        fix = "put it in quotes"
    elif "a list" in expected:
        fix = "start each entry with `- `" if isinstance(given, dict) else "put it in [brackets]"
    elif "a map" in expected and (keys := _keys_at(model, path)):
        fix = f"its keys are {listing(keys)}"
    return Problem(path, f"{_subject(path)} must be {' or '.join(expected)}, not {_shown(given)}", fix)


def _shorthand_at(model: type[BaseModel], path: KeyPath) -> str | None:
    """What may stand for the map at `path`, if anything."""
    for outer in _types_at(model, path[:-1]):
        for option in get_args(_member_type(outer, path[-1])):
            for note in getattr(option, "__metadata__", ()):
                if isinstance(note, ScalarForMap):
                    return "text" if note.json_schema_input_type is str else "a whole number"
    return None


def _expectation(details: ErrorDetails) -> str:
    if details["type"] == "literal_error":
        return str(details["ctx"]["expected"]).replace("'", "`")
    if details["type"] == "string_pattern_mismatch" and details["ctx"]["pattern"].endswith("%$"):
        return "a share such as 60%"
    return _EXPECTED.get(details["type"], "")


def _subject(path: KeyPath) -> str:
    last_key = max((index for index, part in enumerate(path) if isinstance(part, str)), default=0)
    return f"`{spell_path(path[last_key:])}`" if path else TOP_LEVEL


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a map" if isinstance(value, dict) else "a list"
    if isinstance(value, bool):
        return str(value).lower()
    return "empty" if value is None else repr(value[:60]) if isinstance(value, str) else str(value)[:60]


def _keys_at(model: type[BaseModel], path: KeyPath) -> list[str]:
    models = filter(_is_model, _types_at(model, path))
    return [key for kind in models for keys in spellings(kind).values() for key in keys]


def _types_at(model: type[BaseModel], path: KeyPath) -> list[Any]:
    types: list[Any] = [model]
    for part in path:
        types = [option for outer in types for option in _options(_member_type(outer, part))]
    return types


def _member_type(outer: Any, part: str | int) -> Any:
    if not _is_model(outer):
        return get_args(outer)[-1] if get_origin(outer) in (list, dict) else None
    fields = (outer.model_fields[name] for name, keys in spellings(outer).items() if part in (name, *keys))
    return next((field.annotation for field in fields), None)


def _options(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from _options(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for option in get_args(annotation):
            yield from _options(option)
    else:
        yield annotation


def _is_model(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)
