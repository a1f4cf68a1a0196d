"""The route for dead letters, which reads their topic from its end."""

import asyncio
import heapq
from contextlib import aclosing
from itertools import islice
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Request, Response

from quorumbus import limits, times
from quorumbus.analysis.reading import Shown
from quorumbus.bus.base import Bus, Record, TopicPartition, partitions_of
from quorumbus.console.replies import giving, reply
from quorumbus.console.settings import Shared
from quorumbus.runtime.dead_letters import DeadLetter

router = APIRouter()

_READERS = 8


class Letter(Shown):
    position: str
    """PARTITION:OFFSET in the dead-letter topic."""
    time: str
    reason: str
    definition: str | None
    key: str | None
    topic: str
    partition: int
    offset: int
    record_key: str | None
    headers: list[tuple[str, str | None]]
    value: str | None
    """Its first part, with what is not UTF-8 spelt out."""
    size: int


class LetterPage(Shown):
    letters: list[Letter]
    total: int
    next: str | None


class _Read(NamedTuple):
    place: TopicPartition
    offset: int
    letter: Letter


@router.get("/dead-letters", **giving(LetterPage))
async def list_dead_letters(
    console: Shared,
    request: Request,
    limit: Annotated[int, Query(ge=1, le=limits.PAGE_LETTERS)] = 50,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,19}(\.[0-9]{1,19})*$")] = None,
) -> Response:
    """One page, the newest first. With If-None-Match, 304 until another comes."""
    bus = console.backend.bus
    places = await partitions_of(bus, [console.backend.topics.dead_letters])
    firsts = await bus.offsets(places, end=False) if places else {}
    ends = await bus.offsets(places, end=True) if places else {}
    tag = f'"{sum(firsts.values())}-{sum(ends.values())}"'
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers={"etag": tag})
    total = sum(ends.values()) - sum(firsts.values())
    for place, offset in zip(places, cursor.split(".") if cursor else (), strict=False):
        ends[place] = min(ends[place], int(offset))
    readers = asyncio.Semaphore(_READERS)

    async def read(place: TopicPartition) -> list[_Read]:
        async with readers:
            return await _backwards(bus, place, max(firsts[place], ends[place] - limit), ends[place])

    tails = await asyncio.gather(*(read(place) for place in places if ends[place] > firsts[place]))
    page = list(islice(heapq.merge(*tails, key=lambda found: found.letter.time, reverse=True), limit))
    ends |= {found.place: found.offset for found in page}
    has_more = page and any(ends[place] > firsts[place] for place in places)
    cursor = ".".join(str(ends[place]) for place in places) if has_more else None
    letters = [found.letter for found in page]
    return reply(LetterPage(letters=letters, total=total, next=cursor), headers={"etag": tag})


async def _backwards(bus: Bus, place: TopicPartition, first: int, end: int) -> list[_Read]:
    found: list[_Read] = []
    async with aclosing(bus.read({place: first}, follow=False)) as batches:
        async for records in batches:
            found += [_Read(place, r.offset, _shown(r)) for r in records if r.offset < end]
            if records[-1].offset >= end - 1:
                break
    return found[::-1]


def _shown(record: Record) -> Letter:
    letter = DeadLetter.of(record)
    origin = letter.origin
    return Letter(
        position=letter.position,
        time=times.format_instant(letter.time),
        reason=letter.reason,
        definition=letter.definition,
        key=letter.key,
        topic=origin.topic,
        partition=origin.partition,
        offset=origin.offset,
        record_key=_text(origin.key),
        headers=[(name, _text(value)) for name, value in origin.headers[: limits.SHOWN_HEADERS]],
        value=_text(origin.value),
        size=len(origin.value or b""),
    )


def _text(raw: bytes | None) -> str | None:
    return None if raw is None else raw[: limits.SHOWN_BYTES].decode(errors="backslashreplace")
