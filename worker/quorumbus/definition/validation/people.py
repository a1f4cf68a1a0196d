"""Human tasks and action gates."""

from collections.abc import Iterator
from decimal import Decimal

from quorumbus.definition.binding_model import Electorate, HumanTask, VoteQuorum
from quorumbus.definition.model import ActionGate, Spec
from quorumbus.definition.problems import KeyPath, Problem, repeats
from quorumbus.definition.validation.common import above_zero, at_most_one, entries, no_effect
from quorumbus.values import Json


def check(spec: Spec) -> Iterator[Problem]:
    for path, binding in entries(("spec", "bindings"), spec.bindings):
        if binding.human_task:
            yield from _human_task((*path, "humanTask"), binding.human_task)
    gates = list(entries(("spec", "actionGates"), spec.action_gates))
    yield from repeats(
        ((path, gate.action_type) for path, gate in gates), "the gate for", "keep one per type"
    )
    for path, gate in gates:
        yield from _electorate(path, gate, gate.quorum or spec.quorum)
        yield from _auto_approval((*path, "autoApprove"), gate)
    yield from _vote_quorum(("spec", "quorum"), spec.quorum)
    if not gates:
        fix = "add a gate, or move it into the `humanTask` that it is meant for"
        yield from no_effect(("spec",), spec, "without `actionGates`", "quorum", fix=fix)


def _human_task(path: KeyPath, task: HumanTask) -> Iterator[Problem]:
    for name in ("title", "expires_in", "scope"):
        yield from at_most_one(path, task, name, f"{name}_expression")
    yield from _electorate(path, task, task.quorum)
    yield from repeats(entries((*path, "outcomes"), task.outcomes), "the outcome", "list it once")
    if task.quorum and task.outcomes:
        yield from no_effect(path, task, "with `quorum`, where only `approve` counts", "outcomes")


def _vote_quorum(path: KeyPath, quorum: VoteQuorum | None) -> Iterator[Problem]:
    if quorum and quorum.required > quorum.instances:
        cause = f"`required` is {quorum.required}, but `instances` allows only {quorum.instances} votes"
        yield Problem((*path, "required"), cause, f"make it at most {quorum.instances}")


def _electorate(path: KeyPath, voters: Electorate, quorum: VoteQuorum | None) -> Iterator[Problem]:
    yield from above_zero(path, voters, "expires_in")
    yield from _vote_quorum((*path, "quorum"), voters.quorum)
    users, groups = voters.candidate_users, voters.candidate_groups
    if not users and not groups and [] in (users, groups):
        key = "candidateUsers" if users == [] else "candidateGroups"
        yield Problem((*path, key), f"`{key}` is empty", "list who may vote, or remove it to let anyone")
    elif isinstance(users, list) and not groups:
        eligible = set(users) - set(voters.exclude_users if isinstance(voters.exclude_users, list) else ())
        needed = quorum.required if quorum and not quorum.allow_same_assignee else 1
        if len(eligible) < needed:
            cause = f"`candidateUsers` leaves {len(eligible)} who may vote, and {needed} must approve"
            yield Problem((*path, "candidateUsers"), cause, "add candidates, or lower `required`")


def _auto_approval(path: KeyPath, gate: ActionGate) -> Iterator[Problem]:
    if isinstance(gate.auto_approve, bool):
        return
    if not gate.auto_approve:
        yield Problem(path, "`autoApprove` is empty", "name a parameter, or write `true` to approve all")
    for parameter, rule in gate.auto_approve.items():
        if not _is_rule(rule):
            fix = "give a value, a list of values, or `{min, max}` with numbers in that order"
            yield Problem((*path, parameter), f"no value of `{parameter}` can fit this `autoApprove`", fix)


def _is_rule(rule: Json) -> bool:
    if not isinstance(rule, dict):
        return bool(rule != [])
    numbers = all(type(bound) in (int, float, Decimal) for bound in rule.values())
    if not (rule and numbers and rule.keys() <= {"min", "max"}):
        return False
    return len(rule) == 1 or bool(rule["min"] <= rule["max"])
