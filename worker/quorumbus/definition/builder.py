"""Definitions written in Python. The methods take their typed signatures from the models."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

from pydantic import ValidationError

from quorumbus.definition.binding_model import Binding
from quorumbus.definition.fields import Model, spellings
from quorumbus.definition.model import (
    ActionGate,
    Capability,
    Compound,
    Definition,
    Goal,
    Header,
    Milestone,
    Spec,
    Worker,
)
from quorumbus.definition.model_errors import TOP_LEVEL, reword
from quorumbus.definition.problems import DefinitionError, KeyPath, Problem
from quorumbus.definition.step_model import Step
from quorumbus.definition.validation import validate

Fields = ParamSpec("Fields")
Result = TypeVar("Result")
Built = TypeVar("Built", bound=Model)
Handler = TypeVar("Handler", bound=Callable[..., Any])
_Line = tuple[str, int]


class _Decorator(Protocol):
    def __call__(self, handler: Handler, /) -> Handler: ...


if TYPE_CHECKING:

    class _Settings(Header, Spec): ...

    class _BindingOfFunction(Binding):
        name: str = ""

    class _CapabilityOfFunction(Capability):
        name: str = ""

else:
    _Settings = _BindingOfFunction = _CapabilityOfFunction = None


def _fields_of(
    model: Callable[Fields, object],
) -> Callable[[Callable[..., Result]], Callable[Concatenate[Any, Fields], Result]]:
    """Gives a method the keyword arguments of a model, for type checkers and editors."""
    return lambda method: method


def _name_and_fields_of(
    model: Callable[Fields, object],
) -> Callable[[Callable[..., Result]], Callable[Concatenate[Any, str, Fields], Result]]:
    return lambda method: method


class CaseBuilder:
    """Takes the keys of a definition and of its `spec`, in snake_case. Methods add to it and chain.

        case = CaseBuilder("trade", timeout="1h")

        @case.bind(name="check-kyc", on="trade.executed", retry=3)
        async def kyc(task): ...

    A mistake raises DefinitionError, which names the line of Python that made it.
    """

    @_name_and_fields_of(_Settings)
    def __init__(self, name: str, **settings: Any) -> None:
        self.name = name
        self.handlers: dict[str, Callable[..., Any]] = {}
        """By capability."""
        self._lines: dict[KeyPath, _Line] = {(): _caller()}
        spec = {key: settings.pop(key) for key in list(settings) if key in Spec.model_fields}
        self._base = _make(Definition, {"name": name, **settings, "spec": spec}, _caller())
        self._added: dict[str, list[Model]] = defaultdict(list)

    @_fields_of(_BindingOfFunction)
    def bind(self, **fields: Any) -> _Decorator:
        """Decorates a handler with a binding that calls it.

        `name` defaults to the function's, and `capability` to `name`.
        """
        line = _caller()

        def decorate(handler: Handler) -> Handler:
            name = fields.get("name") or getattr(handler, "__name__", None)
            capability = fields.get("capability") or name
            self._add("bindings", Binding, fields | {"name": name, "capability": capability}, line)
            return self._handle(cast(str, capability), handler, line)

        return decorate

    @_fields_of(_CapabilityOfFunction)
    def handler(self, **fields: Any) -> _Decorator:
        """Decorates the handler of a capability, with its settings. `name` defaults to the function's."""
        line = _caller()

        def decorate(handler: Handler) -> Handler:
            name = fields.get("name") or getattr(handler, "__name__", None)
            if fields.keys() - {"name"}:
                self._add("capabilities", Capability, fields | {"name": name}, line)
            return self._handle(cast(str, name), handler, line)

        return decorate

    @_fields_of(Binding)
    def binding(self, **fields: Any) -> CaseBuilder:
        return self._add("bindings", Binding, fields, _caller())

    @_fields_of(Compound)
    def compound(self, **fields: Any) -> CaseBuilder:
        return self._add("compounds", Compound, fields, _caller())

    @_fields_of(Capability)
    def capability(self, **fields: Any) -> CaseBuilder:
        return self._add("capabilities", Capability, fields, _caller())

    @_fields_of(Worker)
    def worker(self, **fields: Any) -> CaseBuilder:
        return self._add("workers", Worker, fields, _caller())

    @_fields_of(Milestone)
    def milestone(self, **fields: Any) -> CaseBuilder:
        return self._add("milestones", Milestone, fields, _caller())

    @_fields_of(Goal)
    def goal(self, **fields: Any) -> CaseBuilder:
        return self._add("goals", Goal, fields, _caller())

    @_fields_of(ActionGate)
    def action_gate(self, **fields: Any) -> CaseBuilder:
        return self._add("action_gates", ActionGate, fields, _caller())

    @_fields_of(Step)
    def step(self, **fields: Any) -> CaseBuilder:
        """Adds a top-level step, which makes the definition a scenario."""
        return self._add("steps", Step, fields, _caller())

    def build(self) -> Definition:
        """The definition so far, validated as a file would be."""
        lists = {field: [*self._given(field), *added] for field, added in self._added.items()}
        definition = self._base.model_copy(update={"spec": self._base.spec.model_copy(update=lists)})
        if problems := validate(definition):
            lines = self._lines
            raise DefinitionError(_at(lines.get(found.path[:3], lines[()]), found) for found in problems)
        return definition

    def _given(self, field: str) -> list[Model]:
        return getattr(self._base.spec, field) or []

    def _add(self, field: str, model: type[Model], fields: dict[str, Any], line: _Line) -> CaseBuilder:
        entry = _make(model, fields, line)
        index = len(self._given(field)) + len(self._added[field])
        self._lines["spec", spellings(Spec)[field][0], index] = line
        self._added[field].append(entry)
        return self

    def _handle(self, capability: str, handler: Handler, line: _Line) -> Handler:
        if self.handlers.setdefault(capability, handler) != handler:
            fix = "give this function another capability, or add its binding with `binding()`"
            raise DefinitionError([_at(line, Problem((), f"`{capability}` already has a handler", fix))])
        return handler


def _caller() -> _Line:
    frame = sys._getframe(2)
    return frame.f_code.co_filename, frame.f_lineno


def _at(line: _Line, problem: Problem) -> Problem:
    return replace(problem, file=line[0], line=line[1])


def _make(model: type[Built], fields: dict[str, Any], line: _Line) -> Built:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        problems = reword(error, fields, model)
    named = (replace(found, cause=found.cause.replace(TOP_LEVEL, "this call")) for found in problems)
    raise DefinitionError(_at(line, found) for found in named)
