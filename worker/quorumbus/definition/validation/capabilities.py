"""Capabilities, and CaseHub's workers that give them a policy."""

import re
from collections.abc import Iterator

from quorumbus.definition.binding_model import DEADLINE_ENFORCER
from quorumbus.definition.model import Capability, Spec, Worker
from quorumbus.definition.problems import KeyPath, Problem, repeats, suggest
from quorumbus.definition.step_model import Step
from quorumbus.definition.structure import models_in
from quorumbus.definition.validation.common import above_zero, entries, no_effect

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]+")
_PROJECTIONS = ("input_projection", "output_projection")


def check(spec: Spec) -> Iterator[Problem]:
    bound = dict.fromkeys(binding.capability for binding in spec.bindings if binding.capability)
    actions = dict.fromkeys(
        step.action for _, step in models_in(spec) if isinstance(step, Step) and step.action
    )
    declared = list(entries(("spec", "capabilities"), spec.capabilities))
    yield from repeats(((path, entry.name) for path, entry in declared), "the capability", "merge the two")
    for path, capability in declared:
        yield from _capability(path, capability)
        if capability.name in actions and capability.name not in bound:
            why = "on a capability that only steps call"
            yield from no_effect(path, capability, why, *_PROJECTIONS, fix="use the step's `data` and result")
    by_name = {capability.name: capability for capability in spec.capabilities}
    yield from _workers(spec.workers, {**bound, **actions, **by_name})


def _capability(path: KeyPath, capability: Capability) -> Iterator[Problem]:
    yield from above_zero(path, capability, "timeout")
    if capability.name == DEADLINE_ENFORCER:
        settings = (*_PROJECTIONS, "retry", "timeout", "concurrency", *(["remote"] * capability.remote))
        yield from no_effect(path, capability, f"on the built-in `{DEADLINE_ENFORCER}`", *settings)
    elif capability.remote and not _TOPIC_NAME.fullmatch(capability.name):
        cause = f"the remote capability `{capability.name}` cannot be part of a Kafka topic's name"
        yield Problem((*path, "name"), cause, "use only ASCII letters, digits, `.`, `_` and `-`")


def _workers(workers: list[Worker], known: dict[str, Capability | None]) -> Iterator[Problem]:
    declared = list(entries(("spec", "workers"), workers))
    yield from repeats(((path, worker.name) for path, worker in declared), "the worker", "rename one")
    governed_by: dict[str, Worker] = {}
    for path, worker in declared:
        if (policy := worker.execution_policy) is None:
            continue
        if not worker.capabilities:
            yield from no_effect(path, worker, "without `capabilities`", "execution_policy")
        for place, name in entries((*path, "capabilities"), worker.capabilities):
            other, own = governed_by.setdefault(name, worker), known.get(name)
            if name not in known:
                yield Problem(place, f"nothing declares or calls `{name}`", suggest(name, known))
            elif name == DEADLINE_ENFORCER:
                yield Problem(place, f"the built-in `{name}` takes no `executionPolicy`", "remove it")
            elif other.execution_policy != policy:
                cause = f"`{name}` has another `executionPolicy` from the worker `{other.name}`"
                yield Problem(place, cause, "give a capability one policy")
            elif own and ((own.retry and policy.retries) or (own.timeout and policy.timeout_ms)):
                cause = f"`{name}` has its own `retry` or `timeout`, and this `executionPolicy` sets it too"
                yield Problem(place, cause, "say it in one place")
