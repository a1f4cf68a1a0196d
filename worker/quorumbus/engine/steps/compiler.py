"""Compiles valid steps into ops. Stored frames name ops by index, so the numbering is part of the format."""

from __future__ import annotations

from typing import Any

from quorumbus.definition.step_model import Step
from quorumbus.definition.templates import ConditionTemplate, ValueTemplate
from quorumbus.engine.nodes import expression
from quorumbus.engine.policy import Backoff, Policies, duration
from quorumbus.engine.quorum import Rule
from quorumbus.engine.steps.choices import If, Match, Try
from quorumbus.engine.steps.joins import Join
from quorumbus.engine.steps.kinds import Action, Block, Fail, Parallel
from quorumbus.engine.steps.messaging import Announce, Branch, Select
from quorumbus.engine.steps.named import StepOp
from quorumbus.engine.steps.op import Op
from quorumbus.engine.steps.repeats import ForEach, Loop, Retrying
from quorumbus.engine.steps.waits import Delay, Permit, Timeout
from quorumbus.times import parse_duration


class Program:
    def __init__(
        self, steps: list[Step], variables: dict[str, Any], policies: Policies, backoff: Backoff | None = None
    ) -> None:
        self.vars = variables
        self.steps: dict[str, StepOp] = {}
        self.signals: set[str] = set()
        """Those that some step waits for."""
        self.channels: set[str] = set()
        """Those that some step subscribes to."""
        self.ops: list[Op] = []
        self._policies = policies
        self._permits: dict[str, int] = {}
        self._joins: list[Join] = []
        self.root: Op = self._block(steps)
        if backoff and backoff.attempts > 1:
            self.root = Retrying(self.root, backoff)
        self._number(self.root, frozenset())
        self.can_block = bool(self._joins or self.channels) or any(type(op) is Permit for op in self.ops)
        """Whether its steps can wait for each other."""
        for join in self._joins:
            join.members = [self.steps[name] for name in join.rule.members]
            for member in () if join.is_barrier else join.members:
                member.counted_by.append(join)

    def _number(self, op: Op, repeaters: frozenset[int]) -> None:
        op.index = len(self.ops)
        self.ops.append(op)
        if isinstance(op, StepOp):
            op.repeaters = repeaters
        for inner in op.inner:
            self._number(inner, repeaters | {op.index} if op.repeats else repeaters)

    def _block(self, steps: list[Step] | None) -> Op:
        return Block(*map(self._step, steps or ()))

    def _step(self, step: Step) -> StepOp:
        name, kind = step.step, self._kind(step)
        if name is None and isinstance(kind, Join):  # an item tells how it has ended; "?" keeps it silent
            name = f"{'barrier' if kind.is_barrier else 'quorum'}-{len(self._joins)}?"
        op = StepOp(name, _condition(step.when), self._decorate(step, kind))
        if name:
            self.steps[name] = op
        if isinstance(kind, Join):
            op.join, kind.step = kind, op
        return op

    def _decorate(self, step: Step, op: Op) -> Op:
        """Innermost first."""
        if own_timeout := self._own_timeout(step):
            op = Timeout(op, own_timeout)
        if step.signal or step.publish:
            channel, data = (step.publish.channel, step.publish.data) if step.publish else (None, None)
            op = Announce(op, step.step, step.signal, channel, None if data is None else ValueTemplate(data))
        if step.delay:
            op = Delay(op, parse_duration(step.delay))
        if step.semaphore and step.semaphore.permits:
            self._permits[step.semaphore.name] = step.semaphore.permits
        if permit := step.semaphore.name if step.semaphore else step.mutex:
            op = Permit(op, permit, self._permits)
        if step.retry and not self._retries_its_call(step):
            op = Retrying(op, Backoff.of(step.retry))
        if step.wait:
            self.signals.add(step.wait)
            op = Select([Branch(op, signal=step.wait)])
        if step.timeout:
            op = Timeout(op, parse_duration(step.timeout))
        if step.on_error is not None:
            op = Try(op, self._block(step.on_error), None)
        if step.loop:
            op = Loop(op, step.loop.count, _condition(step.loop.until), step.step)
        if each := step.for_each:
            op = ForEach(op, ValueTemplate(each.in_), each.in_, each.as_, each.parallel)
        return op

    def _retries_its_call(self, step: Step) -> bool:
        """With nothing to do between attempts, a call retries as a binding's does, keeping its approval."""
        return bool(step.action) and not (
            step.semaphore or step.mutex or step.delay or self._own_timeout(step)
        )

    def _own_timeout(self, step: Step) -> int | None:
        if step.action:
            return self._policies.use(step.action).timeout
        join = step.barrier or step.quorum
        return duration(join.timeout) if join else None

    def _kind(self, step: Step) -> Op:
        if step.action:
            policy = self._policies.use(step.action)
            data = ValueTemplate({} if step.data is None else step.data)
            backoff = policy.backoff
            if step.retry:
                backoff = Backoff.of(step.retry) if self._retries_its_call(step) else Backoff()
            return Action(step.action, data, policy.capability.remote, backoff)
        if step.parallel is not None:
            return self._parallel(step.parallel)
        if step.if_ is not None:
            return If(ConditionTemplate(step.if_), self._block(step.then), self._block(step.else_))
        if step.fail is not None:
            return Fail(ValueTemplate(step.fail))
        if step.cases is not None:
            cases = [
                (
                    None if case.pattern is None else ValueTemplate(case.pattern),
                    _condition(case.guard),
                    self._block(case.steps if case.default is None else case.default),
                )
                for case in step.cases
            ]
            return Match(ValueTemplate(step.match), cases)
        if step.try_ is not None:
            body = self._block(step.try_)
            catch, cleanup = (
                None if steps is None else self._block(steps) for steps in (step.catch, step.finally_)
            )
            return Try(body, catch, cleanup)
        if step.select:
            self.signals.update(branch.wait for branch in step.select if branch.wait)
            self.channels.update(branch.subscribe for branch in step.select if branch.subscribe)
            return Select(
                [Branch(self._block(b.steps), b.subscribe, b.wait, duration(b.after)) for b in step.select]
            )
        if step.barrier or step.quorum:
            self._joins.append(Join(_rule(step), is_barrier=step.quorum is None))
            return self._joins[-1]
        return self._block(step.block)

    def _parallel(self, steps: list[Step]) -> Parallel:
        first_join = len(self._joins)
        branches = [self._step(step) for step in steps]
        judges: dict[str | None, list[StepOp]] = {}
        for join in self._joins[first_join:]:
            for name in join.rule.members:
                judges.setdefault(name, []).append(join.step)
        return Parallel(branches, judges)


def _rule(step: Step) -> Rule:
    if spec := step.quorum:
        needed, cancels = spec.required or len(spec.of), spec.on_threshold_reached == "CANCEL"
        return Rule(tuple(spec.of), needed, frozenset(spec.mandatory), expression(spec.agree_on), cancels)
    assert step.barrier
    return Rule(tuple(step.barrier.await_), len(step.barrier.await_))


def _condition(source: str | None) -> ConditionTemplate | None:
    return None if source is None else ConditionTemplate(source)
