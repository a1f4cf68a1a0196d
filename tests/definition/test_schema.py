from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from quorumbus.definition import definition_schema
from quorumbus.definition.yaml_reader import read_yaml

SCHEMA = definition_schema()
is_valid = Draft202012Validator(SCHEMA).is_valid
BINDING = "bindings: [{name: a, capability: c, on: {cloudEvent: go}, %s}]"


def test_the_schema_is_sound_and_takes_every_key():
    Draft202012Validator.check_schema(SCHEMA)
    assert is_valid(read_yaml(Path(__file__).with_name("every_key.yaml")).value)
    assert all("description" in field for field in SCHEMA["$defs"]["Binding"]["properties"].values())


@pytest.mark.parametrize(
    "text",
    [
        "- {action: x, when: true, delay: 1.5s}",
        "{name: s, description: d, vars: {a: 1}, timeout: p1dt2h, steps: [{action: x}]}",
        "{name: s, version: 1.0, cbr: {}, spec: {steps: [{action: x}]}}",
        BINDING % "lifecycleScope: CASE, participation: Companion",
        BINDING % "retry: 2" + "\ncompounds: [{name: p, scopedBindings: [a], completionSemantics: '1'}]",
    ],
)
def test_what_loads_is_valid(write, loaded, text):
    loaded(text)
    assert is_valid(read_yaml(write(text)).value)


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "[]",
        "- {action: x, on_error: []}",
        "spec: {steps: [{action: x}]}",
        "bindings: [{name: a, on: go}]",
        "bindings: [{name: a, on: {cloudEvent: go, contextChange: {}}}]",
        BINDING % "timeout: 30",
        BINDING % "timeout: soon",
        BINDING % "when: null",
        BINDING % "participation: bystander",
        BINDING % "requires: {bindings: [b], atLest: 1}",
        BINDING % "retry: 2" + "\nmilestones: [{name: m}]",
    ],
)
def test_what_is_misshapen_is_invalid(write, refusal, text):
    refusal(text)
    assert not is_valid(read_yaml(write(text)).value)
