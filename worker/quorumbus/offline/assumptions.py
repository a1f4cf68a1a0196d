"""Lets a script say how expressions go, in place of data that would make them go so.

The definitions are rewritten before they are compiled, so the engine knows nothing of this.
"""
# ruff: noqa: RUF012  (pydantic copies mutable defaults)

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any, Literal, TypeVar

from quorumbus import values
from quorumbus.definition.binding_model import SubCase
from quorumbus.definition.fields import Model, Name, spellings
from quorumbus.definition.model import Definition, Spec
from quorumbus.definition.problems import listing
from quorumbus.definition.step_model import MatchCase, Step, StepForEach
from quorumbus.engine.plan import Plan
from quorumbus.errors import SetupError

CONDITION_KEYS = {"when", "if", "until", "filter", "entryCondition", "exitCondition", "condition", "doneWhen"}
VALUE_KEYS = {"in", "at", "correlate", "candidateUsers", "candidateGroups", "expiresInExpression"}
Droppable = Literal[
    "agreeOn",
    "data",
    "excludeUsers",
    "inputMapping",
    "inputProjection",
    "inputProjectionOverride",
    "output",
    "outputMapping",
    "outputProjection",
    "scopeExpression",
    "succeedWhen",
    "titleExpression",
]
Part = TypeVar("Part", bound=Model)


class Assumptions(Model):
    conditions: dict[str, bool] = {}
    """By their text. One that is false here holds once an input names it under `holds`."""
    values: dict[str, Any] = {}
    """What other expressions give, by their text."""
    without: list[Droppable] = []
    """Keys that are taken out of the definitions."""
    children: list[Name] = []
    """Child definitions that are played as one call of a capability of that name."""


def assuming(plans: Sequence[Plan], assumptions: Assumptions) -> list[Plan]:
    """Raises SetupError for an assumption about something that no definition has."""
    rewriter = _Rewriter(assumptions)
    definitions = [rewriter.rewrite(plan.definition) for plan in plans]
    named = (*assumptions.conditions, *assumptions.values, *assumptions.children)
    if unused := [text for text in named if text not in rewriter.used]:
        raise SetupError(f"the script assumes {listing(unused, 'and')}, which no definition has")
    for child in assumptions.children:
        definitions.append(Definition(name=_stand_in(child), spec=Spec(steps=[Step(action=child)])))
    return [Plan(definition) for definition in definitions]


def flags(conditions: Iterable[str]) -> dict[str, bool]:
    """The members of a context or an event that make these conditions hold."""
    return {_flag(condition): True for condition in conditions}


def as_written(text: str, assumptions: Assumptions) -> str:
    """Puts the conditions back into a text that quotes the rewritten definition."""

    def original(found: re.Match[str]) -> str:
        return next((source for source in assumptions.conditions if _flag(source) == found[1]), found[0])

    return re.sub(r"\.(assumed[0-9a-f]{12})", original, text)


def fit_of(step: Step, case: MatchCase) -> str:
    """A case of a `match` as the text of a condition."""
    fits = [f"{values.as_text(step.match)} fits {values.as_text(case.pattern)}"] * (case.pattern is not None)
    return " and ".join([*fits, *filter(None, [case.guard])])


@lru_cache(maxsize=4096)
def _flag(condition: str) -> str:
    return "assumed" + blake2b(condition.encode(), digest_size=6).hexdigest()


def _stand_in(child: str) -> str:
    return f"{child[:190]} stand-in"


class _Rewriter:
    def __init__(self, assumptions: Assumptions) -> None:
        self.assumed = assumptions
        self.used: set[str] = set()

    def rewrite(self, model: Part) -> Part:
        keys = spellings(type(model))
        fields = {
            name: self._field(model, keys[name][0], value)
            for name, value in vars(model).items()
            if value is not None
        }
        if isinstance(model, SubCase) and model.name in self.assumed.children:
            self.used.add(model.name)
            fields |= {"name": _stand_in(model.name), "namespace": None, "version": None}
        if isinstance(model, Step) and model.cases:
            is_forced = False
            for index, case in enumerate(model.cases):
                if (fit := fit_of(model, case)) in self.assumed.conditions:
                    forced = {"pattern": None, "guard": self._condition(fit)}
                    fields["cases"][index] = fields["cases"][index].model_copy(update=forced)
                    is_forced = True
            if is_forced and all(case.pattern is None for case in fields["cases"]):
                fields["match"] = True  # nothing looks at the value any more, and it may be missing
        return model.model_copy(update=fields)

    def _field(self, model: Model, key: str, value: Any) -> Any:
        if key in self.assumed.without:
            return None
        if isinstance(value, Model):
            return self.rewrite(value)
        text = value.strip() if isinstance(value, str) else None
        if key in CONDITION_KEYS and text in self.assumed.conditions:
            return self._condition(text)
        if key in VALUE_KEYS and text in self.assumed.values:
            self.used.add(text)
            given = self.assumed.values[text]
            return given if isinstance(model, StepForEach) else values.encode(given).decode()
        if isinstance(value, list):
            return [self.rewrite(member) if isinstance(member, Model) else member for member in value]
        return value

    def _condition(self, text: str) -> str:
        self.used.add(text)
        return "true" if self.assumed.conditions[text] else f".{_flag(text)}"
