import pytest

from tests.engine.scenario import read_scenarios
from tests.engine.support import plans_of, play_every_way


@pytest.mark.parametrize("scenario", read_scenarios(), ids=lambda scenario: scenario.name)
def test_scenario(scenario):
    scenario.check_world(play_every_way(plans_of(scenario.definitions), scenario.script))
