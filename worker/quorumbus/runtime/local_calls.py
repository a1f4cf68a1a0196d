"""A partition's calls of local handlers: when they start, and how they go on after a crash."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from quorumbus import limits, times
from quorumbus.engine.calls import request_for, token_of
from quorumbus.engine.case import Case
from quorumbus.engine.records import Call
from quorumbus.engine.turn import Effects
from quorumbus.events.inputs import Answer, Result
from quorumbus.events.outgoing import TaskRequest
from quorumbus.runtime.probation import SUSPECT
from quorumbus.runtime.services import Services
from quorumbus.store.keys import case_id

if TYPE_CHECKING:
    from quorumbus.runtime.partition import Partition

_CLEARED_SECONDS = 15  # a call that has run this long since it was resumed is taken to be harmless


class LocalCalls:
    def __init__(self, partition: Partition, services: Services) -> None:
        self.launched: set[str] = set()
        """The tokens that this owner has taken on and not yet applied an answer for."""
        self.held: dict[str, int] = {}
        """Cases whose calls wait for overdue timers, and since when: no work starts past its deadline."""
        self.released: list[str] = []
        """Those that are held no longer, once the batch is stored."""
        self._held_tokens: dict[str, set[str]] = {}
        self._partition = partition
        self._services = services
        self._trials: dict[str, asyncio.Task[None]] = {}

    def launch(self, effects: Effects, weight: int) -> None:
        """Only once the turns behind `effects` are stored. `weight` is that of a typical case of theirs."""
        handlers = self._services.handlers
        for identifier in self.released:
            del self.held[identifier]
            self._held_tokens.pop(identifier, None)
        for token in effects.stops:
            self.launched.discard(token)
            handlers.stop(token)
        for token, request in effects.starts.items():
            self.launched.add(token)
            if self.held and (identifier := case_id(request.definition, request.key)) in self.held:
                self._held_tokens.setdefault(identifier, set()).add(token)
            else:
                handlers.start(request, self, None, weight)

    def release(self, identifier: str, case: Case, effects: Effects) -> None:
        self.released.append(identifier)
        if tokens := self._held_tokens.get(identifier):
            for call in _in_flight(case):
                if token_of(case, call) in tokens:
                    self._start(case, call, effects)

    def answered(self, request: TaskRequest, answer: Answer) -> None:
        self._partition.intake.add_answer(Result.answering(request, answer, times.now()))

    def reload(self, request: TaskRequest) -> None:
        self._chore(request, self._start)

    def resume(self, case: Case, effects: Effects, after_crash: bool) -> None:
        """Starts the calls that an earlier owner had in flight."""
        answered = {message.token for message in case.parked.values() if type(message) is Result}
        for call in _in_flight(case):
            token = token_of(case, call)
            if token in self.launched or token in effects.starts or token in answered:
                continue
            if after_crash and call.crashes < SUSPECT:
                _count_crashes(case, call, call.crashes + 1)
            elif not after_crash and call.crashes > SUSPECT:
                _count_crashes(case, call, call.crashes - 1)  # a trial is counted as it starts
            request = self._request(case, call)
            if call.crashes < SUSPECT:
                effects.starts[token] = request
            else:
                self.launched.add(token)
            if call.crashes and token not in self._trials:
                light = request.without_payload()
                self._trials[token] = asyncio.create_task(self._try(light, call.crashes))
                self._trials[token].add_done_callback(partial(self._trials.pop, token))

    def stop_all(self) -> None:
        for trial in self._trials.values():
            trial.cancel()
        for token in self.launched:
            self._services.handlers.stop(token)

    async def _try(self, request: TaskRequest, crashes: int) -> None:
        if crashes >= limits.CRASHES:
            error = f"workers died {crashes} times while this call was running, so it is not run again"
            self.answered(request, Answer(error=error, permanent=True))
        elif crashes < SUSPECT:
            await asyncio.sleep(_CLEARED_SECONDS)
            self._clear(request)
        else:
            async with self._services.probation.trial(crashes):
                self._chore(request, self._start_suspect)
                until = time.monotonic() + _CLEARED_SECONDS
                while request.token in self.launched and time.monotonic() < until:
                    await asyncio.sleep(0.02)
                self._clear(request)
                # Its acquittal is stored before the next suspect can kill this process.
                await self._partition.catch_up()

    def _clear(self, request: TaskRequest) -> None:
        if request.token in self.launched:
            self._chore(request, lambda case, call, _: _count_crashes(case, call, 0))

    def _start_suspect(self, case: Case, call: Call, effects: Effects) -> None:
        _count_crashes(case, call, call.crashes + 1)
        self._start(case, call, effects)

    def _start(self, case: Case, call: Call, effects: Effects) -> None:
        effects.starts[token_of(case, call)] = self._request(case, call)

    def _chore(self, request: TaskRequest, action: Callable[[Case, Call, Effects], None]) -> None:
        token = request.token

        def if_in_flight(case: Case, effects: Effects) -> None:
            call = case.calls.get(token.partition(".")[0])
            if call and call.in_flight and token_of(case, call) == token:
                action(case, call, effects)

        self._partition.intake.add_chore(case_id(request.definition, request.key), if_in_flight)

    def _request(self, case: Case, call: Call) -> TaskRequest:
        return request_for(self._services.deployment.catalog.versions[case.header.version], case, call)


def _in_flight(case: Case) -> list[Call]:
    calls = (call for call in case.calls.values() if call.in_flight and not call.remote)
    return sorted(calls, key=lambda call: call.id)


def _count_crashes(case: Case, call: Call, crashes: int) -> None:
    call.crashes = crashes
    case.calls.put(str(call.id), call)
