"""A partition's calls of local handlers: when they start, and how they go on after a crash."""

from __future__ import annotations

import asyncio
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
from quorumbus.runtime.services import Services
from quorumbus.store.keys import case_id

if TYPE_CHECKING:
    from quorumbus.runtime.partition import Partition

Chore = Callable[[Case, Effects], None]

_SUSPECT = (
    3  # crashes, from which on a call runs before any other suspect, so that only the guilty one counts on
)
_ALONE_SECONDS = 0.5
_CLEARED_SECONDS = 30


class LocalCalls:
    def __init__(self, partition: Partition, services: Services) -> None:
        self.launched: set[str] = set()
        """The tokens that this owner has handed to a handler and not yet applied an answer for."""
        self.held: dict[str, int] = {}
        """Cases whose calls wait for overdue timers, and since when: work must not start past its deadline."""
        self._partition = partition
        self._services = services
        self._trials: dict[str, asyncio.Task[None]] = {}

    def launch(self, effects: Effects) -> None:
        """Only once the turns behind `effects` are stored."""
        handlers = self._services.handlers
        for token in effects.stops:
            self.launched.discard(token)
            handlers.stop(token)
        for token, request in effects.starts.items():
            if not (self.held and case_id(request.definition, request.key) in self.held):
                self.launched.add(token)
                handlers.start(request, self)

    def answered(self, request: TaskRequest, answer: Answer) -> None:
        self._partition.submit(
            Result(
                definition=request.definition,
                key=request.key,
                id=request.token,
                time=times.now(),
                traceparent=request.traceparent,
                token=request.token,
                answer=answer,
                name=request.name,
                run=request.run,
            )
        )

    def reload(self, request: TaskRequest) -> None:
        self._chore(request, self._start)

    def resume(self, case: Case, effects: Effects, after_crash: bool = False) -> None:
        """Starts the case's calls that are in flight and that no handler here has."""
        for call in sorted(case.calls.values(), key=lambda call: call.id):
            token = token_of(case, call)
            if call.remote or not call.in_flight or token in self.launched or token in effects.starts:
                continue
            if after_crash and call.crashes < _SUSPECT:
                _count_crashes(case, call, call.crashes + 1)
            request = self._request(case, call)
            if call.crashes < _SUSPECT:
                effects.starts[token] = request
            else:
                self.launched.add(token)
            if call.crashes and token not in self._trials:
                self._trials[token] = asyncio.create_task(self._try(request, call.crashes >= _SUSPECT))
                self._trials[token].add_done_callback(partial(self._trials.pop, token))

    def stop_all(self) -> None:
        for trial in self._trials.values():
            trial.cancel()
        for token in self.launched:
            self._services.handlers.stop(token)

    async def _try(self, request: TaskRequest, is_suspect: bool) -> None:
        if is_suspect:
            async with self._services.probation:
                self._chore(request, self._start_suspect)
                until = asyncio.get_running_loop().time() + _ALONE_SECONDS
                while request.token in self.launched and asyncio.get_running_loop().time() < until:
                    await asyncio.sleep(0.005)
        await asyncio.sleep(_CLEARED_SECONDS)
        if request.token in self.launched:
            self._chore(request, lambda case, call, _: _count_crashes(case, call, 0))

    def _start_suspect(self, case: Case, call: Call, effects: Effects) -> None:
        if call.crashes < limits.CRASHES:
            _count_crashes(case, call, call.crashes + 1)
            self._start(case, call, effects)
        else:
            error = f"workers died {call.crashes} times while this call was running, so it is not run again"
            self.answered(self._request(case, call), Answer(error=error, permanent=True))

    def _start(self, case: Case, call: Call, effects: Effects) -> None:
        effects.starts[token_of(case, call)] = self._request(case, call)
        self.launched.discard(token_of(case, call))  # so that it is resumed if its case is being held

    def _chore(self, request: TaskRequest, action: Callable[[Case, Call, Effects], None]) -> None:
        token = request.token

        def if_in_flight(case: Case, effects: Effects) -> None:
            call = case.calls.get(token.partition(".")[0])
            if call and call.in_flight and token_of(case, call) == token:
                action(case, call, effects)

        self._partition.add_chore(case_id(request.definition, request.key), if_in_flight)

    def _request(self, case: Case, call: Call) -> TaskRequest:
        return request_for(self._services.deployment.catalog.versions[case.header.version], case, call)


def _count_crashes(case: Case, call: Call, crashes: int) -> None:
    call.crashes = crashes
    case.calls.put(str(call.id), call)
