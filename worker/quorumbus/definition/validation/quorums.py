"""How bindings, compounds and groups name each other."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from quorumbus.definition.binding_model import Binding, SubCase
from quorumbus.definition.model import Compound, Spec
from quorumbus.definition.problems import KeyPath, Problem, repeats, suggest
from quorumbus.definition.structure import cycles, spell_cycle
from quorumbus.definition.validation.common import above_zero, entries, known_once, no_effect, threshold

_GROUP_SETTINGS = {
    "total_in_group": "totalInGroup",
    "required_count": "requiredCount",
    "on_threshold_reached": "onThresholdReached",
}


def check(spec: Spec) -> Iterator[Problem]:
    return _Items(spec).problems()


class _Items:
    def __init__(self, spec: Spec) -> None:
        self._bindings = list(entries(("spec", "bindings"), spec.bindings))
        self._compounds = list(entries(("spec", "compounds"), spec.compounds))
        self._milestones = {m.name: path for path, m in entries(("spec", "milestones"), spec.milestones)}
        self._groups: dict[str, list[tuple[KeyPath, str, SubCase]]] = defaultdict(list)
        for path, binding in self._bindings:
            if (child := binding.sub_case) and child.group_id:
                self._groups[child.group_id].append(((*path, "subCase"), binding.name, child))
        self._declared = [
            *(((*path, "name"), item.name) for path, item in self._bindings),
            *(((*path, "name"), item.name) for path, item in self._compounds),
            *(((*members[0][0], "groupId"), name) for name, members in self._groups.items()),
            *(((*path, "name"), m.name) for path, m in entries(("spec", "milestones"), spec.milestones)),
        ]
        self._known = {name: path for path, name in self._declared}
        self._by_name = {binding.name: binding for binding in spec.bindings}
        self._named: dict[str, KeyPath] = {}
        """Each member of a quorum, and where one names it."""
        self._waits_for: dict[str, list[str]] = defaultdict(list)
        self._compound_of: dict[str, str] = {}

    def problems(self) -> Iterator[Problem]:
        fix = "bindings, compounds, groups and milestones each need a name of their own"
        yield from repeats(self._declared, "the name", fix)
        for path, binding in self._bindings:
            yield from self._requires((*path, "requires"), binding)
        for path, compound in self._compounds:
            yield from self._compound(path, compound)
        for name, members in self._groups.items():
            yield from self._group(name, members)
        for path, binding in self._bindings:
            yield from self._repetition(path, binding)
        for cycle in cycles(self._waits_for):
            cause = f"`{cycle[0]}` requires itself, a cycle" if len(cycle) == 1 else "these wait in a cycle"
            path = (*self._known[cycle[0]][:-1], "requires")
            yield Problem(path, f"{cause}: {spell_cycle(cycle)}", "remove one of these links")

    def _requires(self, path: KeyPath, binding: Binding) -> Iterator[Problem]:
        if (requires := binding.requires) is None:
            return
        members = requires.bindings
        yield from known_once((*path, "bindings"), members, self._known, "binding, compound or group")
        yield from known_once((*path, "mandatory"), requires.mandatory, dict.fromkeys(members), "member")
        yield from threshold((*path, "atLeast"), requires.at_least, len(members))
        yield from above_zero(path, requires, "timeout")
        for place, name in entries((*path, "bindings"), members):
            self._named.setdefault(name, place)
            self._waits_for[binding.name].append(name)
            if name in self._milestones:
                cause = f"`{name}` is a milestone, which cannot be a member"
                yield Problem(place, cause, "put its condition in `when`")

    def _compound(self, path: KeyPath, compound: Compound) -> Iterator[Problem]:
        scoped = compound.scoped_bindings
        roles = scoped if isinstance(scoped, dict) else {}
        participants = 0
        for index, name in enumerate(scoped):
            place = (*path, "scopedBindings", name if roles else index)
            if (binding := self._by_name.get(name)) is None:
                fix = (
                    "a compound holds only bindings" if name in self._known else suggest(name, self._by_name)
                )
                yield Problem(place, f"`scopedBindings` names `{name}`, which is no binding", fix)
                participants += 1
                continue
            if name in self._compound_of:
                cause = f"`{name}` is already in the compound `{self._compound_of[name]}`"
                yield Problem(place, cause, "list a binding once, in one compound")
            self._compound_of[name] = compound.name
            self._waits_for[compound.name].append(name)
            role = roles.get(name) or binding.participation or ("COMPANION" if binding.repeatable else None)
            if binding.participation not in (None, role):
                cause = f"`{name}` is a {role} here, but its `participation` is {binding.participation}"
                yield Problem(place, cause, "say it in one place")
            if role != "COMPANION":
                participants += 1
                self._named.setdefault(name, place)
        if participants:
            yield from _semantics(path, compound, participants)
        else:
            cause = f"the compound `{compound.name}` has only companions, so nothing can complete it"
            yield Problem((*path, "scopedBindings"), cause, "add a participant")

    def _group(self, group: str, members: list[tuple[KeyPath, str, SubCase]]) -> Iterator[Problem]:
        """A setting that one member gives holds for the whole group."""
        stated: dict[str, tuple[KeyPath, str, Any]] = {}
        for path, name, child in members:
            self._named.setdefault(name, (*path, "groupId"))
            self._waits_for[group].append(name)
            for field, key in _GROUP_SETTINGS.items():
                if (value := getattr(child, field)) is not None:
                    _, first, first_value = stated.setdefault(key, ((*path, key), name, value))
                    if value != first_value:
                        cause = f"`{name}` and `{first}` differ on `{key}` of the group `{group}`"
                        yield Problem((*path, key), cause, "give them the same value")
        for key, (path, _, value) in stated.items():
            if key == "requiredCount":
                yield from threshold(path, value, len(members))
            elif key == "totalInGroup" and value != len(members):
                cause = f"`totalInGroup` is {value}, but the group `{group}` has {len(members)}"
                yield Problem(path, cause, "correct it, or check each `groupId`")

    def _repetition(self, path: KeyPath, binding: Binding) -> Iterator[Problem]:
        name = binding.name
        if binding.repeatable and name in self._named:
            fix = "remove `repeatable`, or leave the binding out"
            yield Problem(self._named[name], f"`{name}` is repeatable, so no quorum may name it", fix)
        if binding.repeatable and binding.participation == "PARTICIPANT":
            cause = f"`{name}` is repeatable, so it is always a companion"
            yield Problem((*path, "participation"), cause, "remove this, or `repeatable`")


def _semantics(path: KeyPath, compound: Compound, participants: int) -> Iterator[Problem]:
    semantics = compound.completion_semantics
    if semantics != "mofn":
        fix = "set `completionSemantics: mofn`"
        yield from no_effect(path, compound, f"with the semantics `{semantics}`", "mofn_required", fix=fix)
    elif compound.mofn_required is None:
        yield Problem((*path, "completionSemantics"), "`mofn` needs a number", "add `mofnRequired`")
    else:
        yield from threshold((*path, "mofnRequired"), compound.mofn_required, participants)
    if isinstance(semantics, int):
        yield from threshold((*path, "completionSemantics"), semantics, participants)
