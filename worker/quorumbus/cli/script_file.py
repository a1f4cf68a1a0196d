"""Reads a simulation script, and refuses names in it that could have no effect."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from pydantic import ValidationError

from quorumbus.definition.model_errors import validation_problems
from quorumbus.definition.problems import DefinitionError, Problem, suggest
from quorumbus.definition.yaml_reader import Document, read_yaml
from quorumbus.engine.plan import Plan
from quorumbus.offline.assumptions import assuming
from quorumbus.offline.script import Script
from quorumbus.offline.simulation import item_names

_TEXT_FIELDS = ("key", "voter", "id", "source", "subject", "specversion")
_INDEX = re.compile(r"\[\d+\]")


def load_script(path: str, plans: Sequence[Plan]) -> Script:
    """Raises DefinitionError."""
    document = read_yaml(path)
    _keep_as_typed(document)
    try:
        script = Script.model_validate(document.value)
    except ValidationError as error:
        raise DefinitionError(validation_problems(error, document, Script)) from None
    played = assuming(plans, script.assume) if script.assume else plans  # with stand-ins for children
    if problems := [*_unknown_definitions(script, plans), *_unknown_work(script, played)]:
        raise DefinitionError(map(document.place, problems))
    return script


def _keep_as_typed(document: Document) -> None:
    """The key 007 is not the key 7."""
    inputs = document.value.get("inputs") if isinstance(document.value, dict) else None
    for index, entry in enumerate(inputs if isinstance(inputs, list) else ()):
        for kind, fields in entry.items() if isinstance(entry, dict) else ():
            for name in _TEXT_FIELDS if isinstance(fields, dict) else ():
                if type(fields.get(name)) in (int, float, Decimal):
                    fields[name] = document.text(("inputs", index, kind, name))


def _unknown_definitions(script: Script, plans: Sequence[Plan]) -> Iterator[Problem]:
    known = [plan.name for plan in plans]
    for index, entry in enumerate(script.inputs):
        if (found := entry.addressed()) and (name := found[1].definition) and name not in known:
            path = ("inputs", index, found[0], "definition")
            yield Problem(path, f"unknown definition `{name}`", suggest(name, known))


def _unknown_work(script: Script, plans: Sequence[Plan]) -> Iterator[Problem]:
    items = {name for plan in plans for name in item_names(plan)}
    capabilities = {name for plan in plans for name in plan.policies.used}
    # In a scenario, the call of a step without a name goes by its capability's.
    items |= {name for plan in plans if plan.definition.spec.steps for name in plan.policies.used}
    for entry in script.work:
        rest, _, last = _INDEX.sub("", entry).rpartition(":")
        is_call = ":" in rest and rest.rpartition(":")[2] in items and last in capabilities
        if entry in capabilities or last in items or is_call:
            continue
        if last in capabilities:
            cause, fix = f"`{last}` is a capability", "after a key, name the item that calls it"
        else:
            cause = f"`{last}` in `work` is no item and no capability"
            fix = suggest(last, sorted((items if rest else items | capabilities) - {""}))
        yield Problem(("work", entry), cause, fix)
