"""All in a definition that depends on data, and what the checker takes it to be."""

import re
from typing import Any, get_args

from quorumbus import times
from quorumbus.definition.binding_model import Electorate, ForEach, HumanTask, OnEvent, Schedule, SubCase
from quorumbus.definition.expressions import compile_jq
from quorumbus.definition.fields import Model, spellings
from quorumbus.definition.model import Definition
from quorumbus.definition.reads import top_level_keys
from quorumbus.definition.step_model import Loop, MatchCase, Publish, Step, StepForEach
from quorumbus.definition.structure import models_in
from quorumbus.definition.templates import ValueTemplate
from quorumbus.engine.context import ERRORS
from quorumbus.offline.assumptions import CONDITION_KEYS, Assumptions, Droppable, fit_of
from quorumbus.offline.script import DEFAULT_START

START = times.parse_instant(DEFAULT_START)
AT = START + times.parse_duration("1h")
"""The time that every `at` gives."""
_ENDING_KEYS = ("exitCondition", "condition", "doneWhen")
_DROPPABLE = frozenset(get_args(Droppable))


class Unknowns:
    def __init__(self, definition: Definition) -> None:
        self.of_context: dict[str, bool] = {}
        """Conditions that are tested whenever the context changes, and whether each ends something."""
        self.of_steps: dict[str, None] = {}
        """Conditions that are tested once, when their step is reached."""
        self.of_events: dict[str, None] = {}
        self.reads_errors = False
        """Some condition can tell a rejection from a fault."""
        self.keys = _keys(definition)
        self._definition = definition
        self._held: dict[str, bool] = {}
        self._values: dict[str, Any] = {}
        self._without: dict[Any, None] = {}
        self._children: dict[str, None] = {}
        for _, model in models_in(definition):
            for name, keys in spellings(type(model)).items():
                if (value := getattr(model, name)) is not None:
                    self._note(model, keys[0], value)

    @property
    def conditions(self) -> list[str]:
        """Those that may hold from the start, or not."""
        return [text for text in self.of_context | self.of_steps if text not in self._held]

    def assumptions(self, holding: frozenset[str]) -> Assumptions:
        conditions = {text: text in holding for text in (*self.conditions, *self.of_events)} | self._held
        return Assumptions(
            conditions=conditions,
            values=self._values,
            without=list(self._without),
            children=list(self._children),
        )

    def _note(self, model: Model, key: str, value: Any) -> None:
        if key in _DROPPABLE:
            is_fixed = _is_fixed(value) if isinstance(model, Step | Publish) else not isinstance(value, str)
            if not is_fixed:
                self._without[key] = None
        elif key in CONDITION_KEYS:
            self._note_condition(model, key, value.strip())
        elif isinstance(model, Step) and key == "cases":
            self.of_steps |= {fit_of(model, case): None for case in value if _may_fit(model, case)}
        elif isinstance(model, SubCase) and key == "name":
            self._children[value] = None
        elif isinstance(value, str):
            self._note_value(model, key, value.strip())

    def _note_condition(self, model: Model, key: str, text: str) -> None:
        if isinstance(model, Step | Loop):
            if _is_fixed_condition(text):
                return
            if isinstance(model, Loop):
                self._held[text] = True  # further passes add only length
            else:
                self.of_steps[text] = None
            return
        reads = compile_jq(text).reads
        if isinstance(model, OnEvent):
            self.of_events |= {} if reads == frozenset() else {text: None}
        elif reads is None or (reads and (ERRORS not in reads or not _asks_only_who_failed(text))):
            self.of_context[text] = self.of_context.get(text, True) and key in _ENDING_KEYS
        elif reads:
            self.reads_errors = True

    def _note_value(self, model: Model, key: str, text: str) -> None:
        if key == "correlate":
            self._values[text] = self.keys[0]
        elif isinstance(model, Schedule) and key == "at":
            self._values[text] = times.format_instant(AT)
        elif isinstance(model, HumanTask) and key == "expiresInExpression":
            self._values[text] = "1d"
        elif isinstance(model, Electorate) and key in ("candidateUsers", "candidateGroups"):
            rule = model.quorum or self._definition.spec.quorum
            self._note_list(text, rule.instances if rule else 1)
        elif isinstance(model, ForEach) and key == "in" and compile_jq(text).reads != frozenset():
            # One run more than is needed, so that one can be lost.
            self._note_list(text, model.at_least + 1 if isinstance(model.at_least, int) else 3)
        elif isinstance(model, StepForEach) and key == "in" and not _is_fixed(text):
            self._note_list(text, 2)

    def _note_list(self, text: str, size: int) -> None:
        known = self._values.get(text)
        size = max(size, len(known) if isinstance(known, list) else 0)
        self._values[text] = [f"u{number}" for number in range(1, size + 1)]


def _keys(definition: Definition) -> list[str]:
    """A trigger that names a subject, and has no other way to a key, reaches only the case of that name."""
    events = (binding.on.cloud_event for binding in definition.spec.bindings)
    named = [e.subject for e in events if e and e.subject and not (e.correlate or definition.spec.correlate)]
    return list(dict.fromkeys(named)) or ["K"]


def _asks_only_who_failed(text: str) -> bool:
    """The engine itself writes .errors, so such a condition is left to it. Messages are data."""
    reads = compile_jq(text).reads or frozenset()
    return "message" not in text and all(key == ERRORS or f'== "{key}"' in text for key in reads)


def _is_fixed(template: Any) -> bool:
    return all(reference.path[0] == "var" for reference in ValueTemplate(template).references)


def _is_fixed_condition(text: str) -> bool:
    return _is_fixed(text) and top_level_keys(re.sub(r"\$\{[^{}]*\}", "null", text)) == frozenset()


def _may_fit(step: Step, case: MatchCase) -> bool:
    """Whether data decides if it fits."""
    by_pattern = case.pattern is not None and not _is_fixed([step.match, case.pattern])
    return by_pattern or (case.guard is not None and not _is_fixed_condition(case.guard))
