"""Notices that Redis has lost writes, and at an operator's word resumes from what it still has."""

from dataclasses import dataclass

import msgspec

from quorumbus.bus.base import Position, TopicPartition
from quorumbus.errors import SetupError
from quorumbus.events.inputs import Hop, decode_input
from quorumbus.runtime.backend import Backend

NAMED_CASES = 20


@dataclass(frozen=True)
class Loss:
    partition: int
    stored_commits: int
    known_commits: int
    offset: int
    """Where the inbox is read again."""
    expired: int
    """Inbox records from there on that Kafka no longer has."""


@dataclass(frozen=True)
class Replay:
    inputs: int
    cases: int
    first_cases: list[tuple[str, str]]


async def kafka_memory(backend: Backend, number: int) -> Position:
    """An owner's last offset, with as metadata a commit number that Redis once had. Ask before Redis."""
    inbox, states = (TopicPartition(t, number) for t in (backend.topics.inbox, backend.topics.plan_items))
    told = (await backend.bus.committed(backend.owners_group)).get(inbox, Position(0))
    if told.metadata.isdecimal() and int(told.metadata):
        return told
    # Offsets expire, and tools reset them, but whatever was published had been committed.
    return Position(told.offset, "1" if (await backend.bus.offsets([states], end=True))[states] else "0")


async def find_losses(backend: Backend) -> list[Loss]:
    """Works with the workers stopped, too."""
    inbox = backend.topics.inbox
    count = await backend.registry.partitions() or (await backend.bus.partition_counts([inbox])).get(inbox)
    if count is None:
        raise SetupError(f"no worker has run with the prefix {backend.prefix!r}")
    losses = []
    for number in range(count):
        known = int((await kafka_memory(backend, number)).metadata)
        state = await backend.store(number).state()
        if state.halted or state.commits < known:
            (first,) = (await backend.bus.offsets([TopicPartition(inbox, number)], end=False)).values()
            offset = max(first, state.offset)
            losses.append(Loss(number, state.commits, known, offset, offset - state.offset))
    return losses


async def replay_of(backend: Backend, loss: Loss) -> Replay:
    """What a recovered partition will read."""
    inputs, cases = 0, set()  # of hashes, which take little room
    first_cases: list[tuple[str, str]] = []
    start = {TopicPartition(backend.topics.inbox, loss.partition): loss.offset}
    async for records in backend.bus.read(start, follow=False):
        for record in records:
            try:
                message = decode_input(record.value or b"")
            except (msgspec.DecodeError, ValueError, RecursionError):
                continue
            inputs += type(message) is not Hop
            if hash(case := (message.definition, message.key)) not in cases:
                cases.add(hash(case))
                first_cases += [case] * (len(first_cases) < NAMED_CASES)
    return Replay(inputs, len(cases), first_cases)


async def recover(backend: Backend, loss: Loss) -> bool:
    """False if someone else was first."""
    return await backend.store(loss.partition).recover(loss.stored_commits, loss.known_commits)
