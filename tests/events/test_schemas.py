import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from quorumbus import schemas
from quorumbus.definition.yaml_reader import read_yaml
from quorumbus.events import outgoing
from quorumbus.events.commands import Start, Vote

from tests.cli.invoking import event

ROOT = Path(__file__).parents[2]
STORED = {
    file.relative_to(ROOT / "schemas").as_posix(): json.loads(file.read_bytes())
    for file in (ROOT / "schemas").rglob("*.json")
}


def is_valid(name, value):
    Draft202012Validator.check_schema(STORED[f"{name}.json"])
    return Draft202012Validator(STORED[f"{name}.json"]).is_valid(value)


def test_the_folder_is_not_stale():
    generated = json.loads(json.dumps(schemas.documents()))
    stale = [name for name in {*STORED, *generated} if STORED.get(name) != generated.get(name)]
    assert not stale, "run `make schemas`"


def test_every_published_type_has_a_schema():
    types = {value for name, value in vars(outgoing).items() if name.isupper() and isinstance(value, str)}
    assert outgoing.CASE_CHANGED in types and types <= set(schemas.MESSAGES)


@pytest.mark.parametrize("file", sorted(ROOT.glob("examples/*/scripts/*.yaml")), ids=lambda file: file.stem)
def test_the_examples_scripts_fit(file):
    assert is_valid("script", read_yaml(file).value)


def test_what_a_worker_would_refuse_does_not_fit():
    vote = Vote("d", "K", "review", "u1", "approve").to_event()
    assert is_valid("events/quorumbus.vote", vote) and is_valid("events/business-event", event("a"))
    assert not is_valid("events/quorumbus.vote", vote | {"data": vote["data"] | {"voter": ""}})
    assert not is_valid("events/quorumbus.vote", Start("d", "K").to_event())
    assert not is_valid("events/business-event", vote)
    assert not is_valid("script", {"work": {"a": {"take": "1s"}}})


def test_every_reference_in_the_asyncapi_document_resolves():
    document, references = STORED["asyncapi.json"], []
    json.loads(json.dumps(document), object_hook=lambda part: references.append(part.get("$ref")) or part)
    assert len(list(filter(None, references))) > len(schemas.MESSAGES)
    for reference in filter(None, references):
        target = document
        for name in reference.split("/")[1:]:
            target = target[name]
