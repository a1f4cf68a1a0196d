"""The scenarios in scenarios/*.yaml, in the form that tests/engine/scenario.py describes."""

from pathlib import Path

from quorumbus.definition.yaml_reader import read_yaml

from tests.engine.scenario import Scenario

SCENARIOS = [
    Scenario(file.stem, data)
    for file in sorted(Path(__file__).with_name("scenarios").glob("*.yaml"))
    for data in read_yaml(file).value
]


def spec_of(scenario):
    definition = scenario.data["definition"]
    return {"steps": definition} if isinstance(definition, list) else definition.get("spec", definition)


WHOLE_CASES = [scenario for scenario in SCENARIOS if "steps" in spec_of(scenario)]
"""Those whose steps are the whole case."""


def in_a_binding(scenario):
    """The same steps as the target of the binding `b`, whose name then starts theirs."""
    spec, names = dict(spec_of(scenario)), set(_step_names(spec_of(scenario)))
    binding = {"name": "b", "on": {"scopeActivated": {}}}
    binding |= {key: spec.pop(key) for key in ("steps", "timeout") if key in spec}

    def renamed(name):
        return f"b/{name}" if name in names else name

    data = scenario.data | {"definition": spec | {"bindings": [binding]}}
    for key in data.keys() & {"work", "expect", "outputs", "errors", "quorums", "calls", "causes"}:
        data[key] = {renamed(k): renamed(v) if key == "causes" else v for k, v in data[key].items()}
    if "inputs" in data:
        data["inputs"] = [
            entry | {"vote": entry["vote"] | {"item": renamed(entry["vote"]["item"])}}
            if "vote" in entry
            else entry
            for entry in data["inputs"]
        ]
    return Scenario("in a binding", data)


def check_nothing_is_left(case):
    """Of steps that have ended. Only a FAULTED case needs their journal, for the retry command."""
    index = case.frame_index
    assert not (case.frames or case.timers or case.calls or index.waiters or index.children)
    assert not any(index.holders.values()) and not any(index.live.values())
    assert all(
        key == item.name and item.state not in ("PENDING", "RUNNING") for key, item in case.items.items()
    )
    assert not [key for key in case.tallies if key.startswith("#") or "@" in key]
    allowed = {"runs", "abandoned"}
    if case.header.state != "COMPLETED":
        allowed |= {"firing", "done", "progress", "signal", "channel"}
    assert {name.partition("|")[0] for name in case.notes} <= allowed, case.notes


def _step_names(value):
    if isinstance(value, dict):
        if isinstance(value.get("step"), str):
            yield value["step"]
        value = list(value.values())
    for member in value if isinstance(value, list) else ():
        yield from _step_names(member)
