"""Whatever is put wherever in a definition, it loads or is refused with a line: never a traceback."""

import json
import random
from pathlib import Path

from quorumbus import values
from quorumbus.definition import DefinitionError, load, to_yaml
from quorumbus.definition.yaml_reader import read_yaml

ODD = [None, True, 0, -1, 2, 1.5, 10**30, "", " ", "a", "pay", "0s", "${", "${result}", "\0", "²"]
ODD += [[], {}, [None], [[]], ["a"], [{}], {"a": None}, {"steps": []}, {"name": "pay"}]


def places(value):
    for key in value.keys() if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_a_mutated_definition_loads_or_is_refused(write):
    original = read_yaml(Path(__file__).with_name("every_key.yaml")).value
    chance = random.Random(1)
    refused = 0
    for _ in range(400):
        mutant = values.copy(original)
        for holder, key in chance.sample(list(places(mutant)), chance.choice([1, 1, 2])):
            holder[key] = values.copy(chance.choice(ODD))
        try:
            [definition] = load([write(json.dumps(mutant, indent=1, default=float).encode())])
        except DefinitionError as error:
            refused += 1
            assert error.problems
            assert all(problem.line for problem in error.problems)
        else:
            assert load([write(to_yaml(definition).encode())]) == [definition]
    assert 0 < refused < 400
