"""Limits on nesting, and free-form values that must be JSON. Checked first: later rules recurse."""

import math
from collections.abc import Iterator
from decimal import Decimal

from quorumbus import limits
from quorumbus.definition.fields import spellings
from quorumbus.definition.model import Definition
from quorumbus.definition.problems import KeyPath, Problem
from quorumbus.definition.step_model import Step
from quorumbus.definition.structure import models_in

_FREE_FORM = {"semantic_data", "vars", "context_write", "auto_approve", "data", "match", "pattern"}


def check(definition: Definition) -> Iterator[Problem]:
    steps_around: list[KeyPath] = []
    for path, model in models_in(definition):
        if isinstance(model, Step):
            while steps_around and path[: len(steps_around[-1])] != steps_around[-1]:
                steps_around.pop()
            steps_around.append(path)
        if len(steps_around) > limits.STEP_DEPTH or len(path) > limits.DEFINITION_DEPTH:
            what, limit = ("steps", limits.STEP_DEPTH) if steps_around else ("goals", limits.DEFINITION_DEPTH)
            yield Problem(path, f"{what} are nested deeper than the limit of {limit} levels", "flatten them")
            return
        for name in _FREE_FORM & model.model_fields_set:
            if cause := _not_json(getattr(model, name)):
                key = spellings(type(model))[name][0]
                fix = "use maps with text keys, lists, text, finite numbers, booleans and null"
                yield Problem((*path, key), f"`{key}` {cause}", fix)


def _not_json(value: object) -> str | None:
    waiting = [(value, 1)]
    while waiting:
        value, depth = waiting.pop()
        if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
            return "has a key that is not text"
        if isinstance(value, dict | list):
            if depth > limits.JSON_DEPTH:
                return f"is nested deeper than the limit of {limits.JSON_DEPTH} levels"
            waiting += [
                (inner, depth + 1) for inner in (value.values() if isinstance(value, dict) else value)
            ]
        elif isinstance(value, float | Decimal):
            if not (value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)):
                return f"holds {value}, which is not JSON"
        elif not isinstance(value, str | int | None):
            return f"holds a {type(value).__name__}, which is not JSON"
    return None
