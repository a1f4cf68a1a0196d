from pathlib import Path
from textwrap import dedent

import pytest
from quorumbus import values
from quorumbus.definition import load
from quorumbus.engine.case import Case
from quorumbus.engine.plan import Plan
from quorumbus.offline.script import Script
from quorumbus.offline.simulation import Simulation


@pytest.fixture
def trade_text():
    return Path(__file__).with_name("article-trade.yaml").read_text()


@pytest.fixture
def plans_of(tmp_path):
    """The first text is named `case`, unless it names itself, and the others child1, child2..."""

    def plans_of(*texts):
        paths = [tmp_path / f"{f'child{n}' if n else 'case'}.yaml" for n in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(dedent(text))
        return [Plan(definition) for definition in load(paths)]

    return plans_of


@pytest.fixture
def played(plans_of):
    """Plays a script, and gives the plan, the case K as a store would load it, and the time."""

    def played(*texts, inputs=({"start": {"key": "K"}},), until="1m", **script):
        plans = plans_of(*texts)
        script = Script.model_validate({"inputs": list(inputs), "until": until, **script})
        simulation = Simulation(plans, script)
        world, stored, keep = simulation.world, {}, simulation.world.keep

        def store(case):
            if case.header.key == "K":
                stored.update(case.dirty, **{"@": case.header})
            keep(case)

        world.keep = store
        simulation.run()
        fields = {field: values.encode(value) for field, value in stored.items() if value is not None}
        return plans[0], Case.load(fields), world.now

    return played
