"""What `check` found in one definition."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from quorumbus import limits
from quorumbus.analysis.checker.scripts import Claim, claim_of, script_of
from quorumbus.analysis.checker.search import Search
from quorumbus.analysis.checker.stage import Position
from quorumbus.analysis.checker.witnesses import Witnesses, finish_work
from quorumbus.analysis.reading import Shown, listed
from quorumbus.engine.plan import Plan

ENDLESS_WAIT, NEVER_STARTS = "endless-wait", "never-starts"
BYPASSED_CHECK, FATAL_FAILURE = "bypassed-check", "fatal-failure"


class Finding(Shown):
    id: str
    """The same from run to run, and safe as a file's name."""
    kind: str
    level: Literal["warning", "info"]
    items: list[str]
    message: str
    fix: str | None
    script: dict[str, Any]
    claim: Claim


class Report(Shown):
    definition: str
    version: str
    exhausted: bool
    positions: int
    """Distinct ones that were reached while trying every order."""
    samples: int
    """Orders that were tried besides, if that had to be given up."""
    findings: list[Finding]
    notes: list[str]


class _Draft(NamedTuple):
    kind: str
    items: list[str]
    message: str
    fix: str | None
    position: Position
    subject: str | None = None
    """What tells it from others of its kind, if its items do not."""


def check(plan: Plan, plans: Sequence[Plan]) -> Report:
    """`plans` are all that the scripts will be played with, `plan` and its children among them."""
    search = Search(plan)
    found = search.found
    unstarted = [node.name for node in plan.ordered if node.binding and node.name not in found.started]
    drafts = [*_endless_waits(found), *_bypassed_checks(found)]
    drafts += _never_starting(found, unstarted) if search.exhausted else ()
    drafts += _fatal_failures(found)
    findings, uses = [], Counter[str]()
    for kind, items, message, fix, position, subject in drafts:
        parts = (plan.name, kind, *([subject] if subject else items))
        name = ".".join(re.sub(r"[^\w-]+", "_", part, flags=re.ASCII).strip("_")[:60] for part in parts)
        uses[name.lower()] += 1
        findings.append(
            Finding(
                id=name + (f".{uses[name.lower()]}" if uses[name.lower()] > 1 else ""),
                kind=kind,
                level="info" if kind == FATAL_FAILURE else "warning",
                items=items,
                message=message,
                fix=fix,
                script=script_of(position, plans, runs_on=kind == ENDLESS_WAIT),
                claim=claim_of(position),
            )
        )
    notes = [f"the engine itself failed in some orders: {fault}" for fault in sorted(search.engine_faults)]
    if unstarted and not search.exhausted:
        notes.append(f"not seen to start in the sample: {listed(unstarted)}")
    if found.faults_unaided and not found.completes:
        notes.append("the case was not seen to complete, and it faults even when all its work succeeds")
    counts = (len(found.endless), len(found.bypasses), len(found.fatal), len(unstarted) * search.exhausted)
    if max(counts) >= limits.CHECK_FINDINGS:
        notes.append(f"at most {limits.CHECK_FINDINGS} findings of a kind are listed")
    return Report(
        definition=plan.name,
        version=plan.version,
        exhausted=search.exhausted,
        positions=search.positions,
        samples=search.walks,
        findings=findings,
        notes=notes,
    )


def _endless_waits(found: Witnesses) -> Iterator[_Draft]:
    for cause, (_, position) in found.endless.items():
        plan, items = position.stage.plan, found.waiters[cause]
        after = f"after {listed(position.failures)} failed, " if position.failures else ""
        if cause:
            message = f"{after}{listed(items)} can wait for ever for {cause}"
        elif plan.spec.completion:
            message = f"{after}the case can wait for ever for its completion, with no work left to do"
        else:
            message = f"{after}the case can stay open for ever, with no work left to do"
        fix = (
            "add a `timeout`" if plan.spec.steps is not None else "add `spec.timeout`, or a deadline-enforcer"
        )
        yield _Draft(ENDLESS_WAIT, items, message, fix if cause else "add `spec.timeout`", position, cause)


def _bypassed_checks(found: Witnesses) -> Iterator[_Draft]:
    for (gate, failed, guarded), (_, position) in sorted(found.bypasses.items(), key=lambda pair: pair[0]):
        rule = position.stage.plan.nodes[gate].rule
        is_member = rule is not None and guarded in rule.members
        message = f"{gate} can start although {failed}, which guards {guarded}, has failed"
        fix = f"if {failed} must pass, make {guarded if is_member else failed} a `mandatory` member of {gate}"
        finish_work(position)
        yield _Draft(BYPASSED_CHECK, [gate, failed], message, fix, position)


def _never_starting(found: Witnesses, names: list[str]) -> Iterator[_Draft]:
    for name in names[: limits.CHECK_FINDINGS] if found.fullest else ():
        assert found.fullest
        position = found.fullest.position
        item = position.case.items[name]
        fate = f"ends {item.state} ({item.reason})" if item.reason else f"stays {item.state}"
        message = f"{name} can never start: even when all goes well, it {fate}"
        yield _Draft(NEVER_STARTS, [name], message, "change its trigger or guards, or remove it", position)


def _fatal_failures(found: Witnesses) -> Iterator[_Draft]:
    for name, (_, position) in sorted(found.fatal.items(), key=lambda pair: pair[0]):
        yield _Draft(FATAL_FAILURE, [name], f"a failure of {name} alone can fault the case", None, position)
