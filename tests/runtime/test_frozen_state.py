"""State that an earlier build stored must load and finish."""

import json

import pytest
from quorumbus.engine.records import FORMAT

from tests.runtime.freeze import SAMPLES, app_with, quick, thaw
from tests.runtime.virtual_time import START, run_virtually

KEYS = ["quorum", "cascade", "backoff", "fan", "approval", "gate", "remote", "steps", "fresh"]
KEYS += ["parent", "parent/parent/a"]


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_cases_frozen_in_mid_flight_finish(number):
    async def finish():
        bench = await thaw(json.loads((SAMPLES / f"format-{number}.json").read_text()))
        store = bench.backend.store(0)
        assert await bench.redis.llen(store.keys.outbox)
        assert len(await bench.records(bench.topics.inbox)) - (await store.state()).offset >= 3
        assert set((await bench.states()).values()) == {"RUNNING"}
        async with bench.running(app_with(quick)):
            await bench.vote("gate", "u1", "gate", "a")
            (task,) = await bench.records(bench.topics.tasks("far"))
            result = {name: json.loads(task.value)["data"][name] for name in ("definition", "key", "token")}
            await bench.send(bench.topics.results, "quorumbus.task.result", "remote", result)
            await bench.reaches(**dict.fromkeys(KEYS, "COMPLETED"))
        assert sorted(await bench.histories()) == sorted(KEYS)
        assert await bench.dead_letters() == []

    run_virtually(finish(), START + 10)
