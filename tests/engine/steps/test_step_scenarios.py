import pytest
from pydantic import BaseModel
from quorumbus.definition import CaseBuilder, load
from quorumbus.engine.plan import Plan

from tests.engine.steps.step_scenarios import SCENARIOS, WHOLE_CASES, check_nothing_is_left, in_a_binding
from tests.engine.support import plans_of, play, play_every_way


def each(scenarios):
    return pytest.mark.parametrize("scenario", scenarios, ids=lambda scenario: scenario.name)


@each(SCENARIOS)
def test_from_a_file(scenario):
    world = play_every_way(plans_of(scenario.definitions), scenario.script)
    scenario.check_world(world)
    if scenario in WHOLE_CASES:
        check_nothing_is_left(world.cases["example", "K"])


@each(WHOLE_CASES)
def test_as_the_target_of_a_binding(scenario):
    scenario = in_a_binding(scenario)
    scenario.check_world(play(plans_of(scenario.definitions), scenario.script, "reloaded"))


@each(WHOLE_CASES)
def test_from_python(scenario):
    settings = keywords(plans_of(scenario.definitions)[0].spec)
    steps = settings.pop("steps")
    case = CaseBuilder("example", **settings)
    for step in steps:
        case.step(**keywords(step))
    scenario.check_world(play([Plan(definition) for definition in load([case.build()])], scenario.script))


def keywords(model):
    """What builds the model again through its constructors, by their Python names."""

    def rebuilt(value):
        if isinstance(value, BaseModel):
            return type(value)(**keywords(value))
        return [rebuilt(member) for member in value] if isinstance(value, list) else value

    return {name: rebuilt(getattr(model, name)) for name in model.model_fields_set}
