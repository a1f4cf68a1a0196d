"""Every field of a step has a scenario that fails when that field alone is changed."""

import inspect
from contextlib import suppress
from copy import deepcopy

import pytest
from pydantic import BaseModel
from quorumbus.definition import DefinitionError, step_model

from tests.engine.steps.step_scenarios import WHOLE_CASES, spec_of
from tests.engine.support import plans_of, play

FIELDS = [
    (model, name)
    for model in vars(step_model).values()
    if inspect.isclass(model) and model.__module__ == step_model.__name__
    for name in inspect.get_annotations(model)
]
ABSENT = object()


@pytest.fixture(scope="module")
def compiled():
    return [(scenario, plans_of(scenario.definitions)[0].spec.steps) for scenario in WHOLE_CASES]


@pytest.mark.parametrize(("model", "name"), FIELDS, ids=lambda value: getattr(value, "__name__", value))
def test_a_scenario_depends_on(model, name, compiled):
    key = model.model_fields[name].alias or name
    assert any(
        fails(scenario, changed)
        for scenario, steps in compiled
        for path in paths_to(model, steps, spec_of(scenario)["steps"], ("steps",))
        for changed in variants(spec_of(scenario), path, key)
    )


def paths_to(model, parsed, written, path):
    """Where the model is written as a map."""
    if isinstance(parsed, list) and isinstance(written, list):
        for index, pair in enumerate(zip(parsed, written, strict=True)):
            yield from paths_to(model, *pair, (*path, index))
    elif isinstance(parsed, BaseModel) and isinstance(written, dict):
        if type(parsed) is model:
            yield path
        for name, field in type(parsed).model_fields.items():
            if (key := field.alias or name) in written:
                yield from paths_to(model, getattr(parsed, name), written[key], (*path, key))


def variants(spec, path, key):
    value = at(spec, path).get(key, ABSENT)
    others = [value[:-1], value[1:]] if isinstance(value, list) else ["other", "true", "7s", {"await": ["a"]}]
    if isinstance(value, dict):
        others = [{k: v for k, v in value.items() if k != dropped} for dropped in value]
    for other in () if value is ABSENT else (ABSENT, *others):
        changed = deepcopy(spec)
        at(changed, path)[key] = other
        if other is ABSENT:
            del at(changed, path)[key]
        yield changed


def at(value, path):
    for part in path:
        value = value[part]
    return value


def fails(scenario, spec):
    """A definition that is refused does not count: the field must change what happens."""
    with suppress(DefinitionError):
        world = play(plans_of({"example": spec}), scenario.script)
        try:
            scenario.check_world(world)
        except (AssertionError, KeyError):
            return True
    return False
