"""Every layer of quorum waits on two workers, which are both replaced before it is decided."""

import asyncio
from collections import Counter

import pytest
from quorumbus import Proposal
from quorumbus.events.commands import Vote

from tests.cli.invoking import event, last_states
from tests.engine.invariants import check_state_topic
from tests.integration.live import app_of, until

LAYERS = """
compounds:
  - {name: feeds, scopedBindings: [f1, f2, f3], completionSemantics: 2, onThresholdReached: CANCEL}
actionGates: [{actionType: payment, quorum: {instances: 3, required: 2}}]
bindings:
  - {name: r1, on: &start {scopeActivated: {}}, capability: quick}
  - {name: r2, on: *start, capability: held}
  - {name: r3, on: *start, capability: never}
  - name: guarded
    on: *start
    capability: quick
    requires: {bindings: [r1, r2, r3], atLeast: 2, onThresholdReached: CANCEL}
  - {name: f1, on: *start, capability: quick}
  - {name: f2, on: *start, capability: held}
  - {name: f3, on: *start, capability: never}
  - name: c1
    on: *start
    subCase:
      {name: child, inputMapping: '{use: "quick"}', groupId: labs, requiredCount: 2,
       onThresholdReached: CANCEL}
  - {name: c2, on: *start, subCase: {name: child, inputMapping: '{use: "held"}', groupId: labs}}
  - {name: c3, on: *start, subCase: {name: child, inputMapping: '{use: "never"}', groupId: labs}}
  - name: fan
    on: *start
    capability: either
    forEach: {in: '["quick", "held", "never"]', atLeast: 2, onThresholdReached: CANCEL}
  - {name: review, on: *start, humanTask: {title: Review, quorum: {instances: 3, required: 2}}}
  - {name: pay, on: *start, capability: pay}
"""
CHILD = "bindings: [{name: job, on: {scopeActivated: {}}, capability: either}]"
KEYS = [f"K{number}" for number in range(8)]


def for_each_case(state, *items):
    return {f"{key}:{item}": state for key in KEYS for item in items}


async def test_each_layer_keeps_its_count_through_a_restart(live):
    released, done = asyncio.Event(), Counter()

    async def work(task):
        kind = task.item or task.input.get("use") if task.capability == "either" else task.capability
        if kind != "quick":
            await (released if kind == "held" else asyncio.Event()).wait()
        done[task.key, task.name] += 1

    async def pay(task):
        if not task.approved:
            return Proposal("payment", "Pay", {"amount": 9})
        done[task.key, task.name] += 1
        return task.approved.parameters

    async def vote(voter):
        for key in KEYS:
            for item in ("review", "pay"):
                await live.client.vote("layers", key, item, voter, "approve")

    async def shared(*workers):
        await until(lambda: all(len(worker.owner.partitions) == 2 for worker in workers))

    async def notices(count):
        return len({record.value for record in await live.records(live.topics.human_tasks)}) >= count

    handlers = dict.fromkeys(("quick", "held", "never", "either"), work)
    app = app_of({"layers": LAYERS, "child": CHILD}, pay=pay, **handlers)
    async with live.worker(app, 4) as first, live.worker(app, 4) as second:
        await shared(first, second)
        for key in KEYS:
            await live.client.start("layers", key)
        await live.reached(for_each_case("COMPLETED", "r1", "f1", "c1", "fan[0]"))
        await until(lambda: notices(2 * len(KEYS)))
        await vote("u1")
        await until(lambda: notices(4 * len(KEYS)))
        assert first.services.counts["state_changes"] and second.services.counts["state_changes"]
    waiting = last_states(await live.events())
    assert for_each_case("RUNNING", "feeds", "labs", "fan", "review", "pay").items() <= waiting.items()
    assert not waiting.keys() & for_each_case("", "guarded").keys()

    async with live.worker(app, 4) as first, live.worker(app, 4) as second:
        await shared(first, second)
        await vote("u1")
        assert all("already voted" in letter.reason for letter in await live.dead_letters(2 * len(KEYS)))
        await vote("u2")
        released.set()
        cancelled_children = {f"layers/{key}/c3": "CANCELLED" for key in KEYS}
        last = await live.reached(dict.fromkeys(KEYS, "COMPLETED") | cancelled_children)

    check_state_topic(await live.events())
    for key in KEYS:
        for owner in ("guarded", "feeds", "labs", "fan", "review"):
            change = last[f"{key}:{owner}"]
            assert (change.to, change.quorum.completed, change.quorum.of) == ("COMPLETED", 2, 3), change
        assert {last[f"{key}:{name}"].reason for name in ("r3", "f3", "c3", "fan[2]")} == {"quorum-met"}
        assert last[f"{key}:pay"].output == {"amount": 9}
    assert len(done) == 10 * len(KEYS) and set(done.values()) == {1}


async def test_bad_votes_and_a_bad_fan_out_give_clear_errors_and_lose_nothing(live):
    definition = """
    bindings:
      - {name: review, on: {cloudEvent: asked}, humanTask: {title: Review, candidateUsers: [u1]}}
      - {name: fan, on: {cloudEvent: {type: listed, as: list}}, capability: work, forEach: {in: .list}}
    """
    bad = {
        "'u2' is not a candidate": Vote("d", "K", "review", "u2", "approve"),
        "'maybe' is not an outcome": Vote("d", "K", "review", "u1", "maybe"),
        "'reveiw' is not open": Vote("d", "K", "reveiw", "u1", "approve"),
        "has no case 'L'": Vote("d", "L", "review", "u1", "approve"),
        "no definition named 'e'": Vote("e", "K", "review", "u1", "approve"),
    }
    async with live.worker(app_of({"d": definition}, work=lambda task: task.item)):
        await live.client.publish(event("asked"))
        await live.reached({"K:review": "RUNNING"})
        ids = {reason: await live.client.send(vote) for reason, vote in bad.items()}
        letters = await live.dead_letters(len(bad))
        await live.client.vote("d", "K", "review", "u1", "approve")
        await live.reached({"K:review": "COMPLETED"})
        await live.client.publish(event("listed", data={"a": 1}))
        last = await live.reached({"K": "FAULTED"})
        assert last["K:fan"].reason == "error" and "list" in last["K:fan"].error.message
    for reason, vote_id in ids.items():
        assert [
            letter
            for letter in letters
            if reason in letter.reason and vote_id.encode() in letter.origin.value
        ]


@pytest.mark.parametrize(
    ("sub_case", "message"),
    [
        ("{name: chlid}", "parent.yaml:2: unknown child definition `chlid`"),
        ("{name: child, groupId: labs, totalInGroup: 2}", "parent.yaml:2: `totalInGroup`"),
    ],
)
async def test_a_worker_refuses_bad_sub_cases_before_it_takes_anything(live, tmp_path, sub_case, message):
    (tmp_path / "child.yaml").write_text("bindings: [{name: a, on: {cloudEvent: t}}]")
    (tmp_path / "parent.yaml").write_text(
        f"bindings:\n  - {{name: a, on: {{cloudEvent: t}}, subCase: {sub_case}}}"
    )
    (tmp_path / "app.py").write_text("from quorumbus import App\napp = App('parent.yaml', 'child.yaml')")
    worker = live.process(tmp_path).start(wait=False)
    try:
        assert worker.wait() == 2
    finally:
        worker.kill()
    assert message in worker.log and "Traceback" not in worker.log
    assert not await live.backend.bus.partition_counts([live.topics.inbox])
