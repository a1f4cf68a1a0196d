"""What a script cannot say: outages, backlogs, deployments, late answers and faults of the engine."""

import pytest
from quorumbus import limits
from quorumbus.engine import lifecycle
from quorumbus.engine.turn import Effects
from quorumbus.events import commands, inputs
from quorumbus.events.inputs import Answer
from quorumbus.events.outgoing import LATE_RESULT, TASK_CANCELLED

from tests.engine.invariants import check_state_topic
from tests.engine.support import CheckedWorld, plans_of, play, play_every_way

START = {"scopeActivated": {}}
MINUTE = 60_000
DAY = 24 * 60 * MINUTE


def work(name, **keys):
    return {"name": name, "capability": "work", "on": START} | keys


def world_of(*bindings, **spec):
    return CheckedWorld(plans_of({"example": {"bindings": bindings, **spec}}), 1000 * DAY, "reloaded")


def send(world, command, key="K", **fields):
    world.command(command("example", key, **fields).to_event())


def publish(world, event_type, key="K", time=None, **more):
    event = {
        "specversion": "1.0",
        "source": "/s",
        "id": event_type,
        "type": event_type,
        "subject": key,
    } | more
    for message in world.catalog.route(event, time or world.now)[0]:
        world.submit(message)


def states(world, key="K"):
    check_state_topic(world.events)
    changes = (event.data for event in world.changes if event.type != LATE_RESULT)
    return {change.item or "case": change.to for change in changes if change.key == key}


def catch_up(world):
    while (due := world.next_timer()) and due <= world.now:
        world.fire_next_timer()


@pytest.mark.parametrize(("minutes", "end"), [(59, "COMPLETED"), (60, "COMPLETED"), (61, "FAULTED")])
def test_an_input_that_reached_the_bus_in_time_beats_a_deadline_that_passed_in_an_outage(minutes, end):
    world = world_of({"name": "a", "on": {"cloudEvent": "t"}}, timeout="1h")
    send(world, commands.Start)
    sent, world.now = world.now + minutes * MINUTE, world.now + DAY
    publish(world, "t", time=sent)
    catch_up(world)
    assert states(world)["case"] == end
    assert len(world.refusals) == (end == "FAULTED")


def test_a_parked_input_is_taken_when_an_earlier_one_removes_its_timer():
    world = world_of(
        {"name": "a", "on": {"cloudEvent": "early"}},
        {"name": "gate", "on": START, "capability": "work", "requires": {"bindings": ["a"], "timeout": "1h"}},
        {"name": "b", "on": {"cloudEvent": "late"}},
    )
    send(world, commands.Start)
    began, world.now = world.now, world.now + DAY
    publish(world, "late", time=began + 61 * MINUTE)
    assert "b" not in states(world)
    publish(world, "early", time=began + 59 * MINUTE)
    assert states(world) == {"case": "RUNNING", "a": "COMPLETED", "gate": "RUNNING", "b": "COMPLETED"}


@pytest.mark.parametrize("schedule", [{"every": "1h"}, {"cron": "0 * * * *"}])
def test_ticks_missed_in_an_outage_fire_once_and_keep_their_rhythm(schedule):
    world = world_of(work("poll", on={"schedule": schedule}))
    send(world, commands.Start)
    world.now += DAY + 20 * MINUTE
    catch_up(world)
    world.answer(world.requests[0], Answer())
    assert len(world.requests) == 1
    assert world.next_timer() == world.now + 40 * MINUTE


def test_a_record_older_than_the_retention_starts_nothing():
    world = world_of(work("a", on={"cloudEvent": "t"}))
    publish(world, "t", time=world.now - 8 * DAY)
    assert not world.cases
    assert "older than the retention of 7d" in world.refusals[0].reason


def test_a_case_stays_on_its_version_and_new_ones_take_the_last_deployed():
    world = world_of({"name": "old", "on": {"cloudEvent": "v1"}}, {"name": "both", "on": {"cloudEvent": "t"}})
    [first] = world.catalog.current.values()
    second = plans_of({"example": {"bindings": [{"name": "new", "on": {"cloudEvent": "t"}}]}})
    send(world, commands.Start)
    world.catalog.deploy(second, [first])
    for key in "KL":
        publish(world, "v1", key)
        publish(world, "t", key)
    world.catalog.deploy([first], second)
    publish(world, "t", "M")
    assert states(world) == {"old": "COMPLETED", "both": "COMPLETED", "case": "COMPLETED"}
    assert states(world, "L") == {"new": "COMPLETED", "case": "COMPLETED"}
    assert states(world, "M") == {"both": "COMPLETED", "case": "RUNNING"}


def test_a_child_that_is_no_longer_deployed_faults_its_binding():
    definitions = {"example": {"bindings": [{"name": "kid", "on": START, "subCase": {"name": "child"}}]}}
    parent, _ = plans_of(definitions | {"child": {"bindings": [work("a")]}})
    world = play_every_way([parent])
    assert states(world) == {"kid": "FAULTED", "case": "FAULTED"}
    assert "no definition named 'child' is deployed" in world.changes[-1].data.error.message


def test_a_late_answer_changes_nothing_and_is_published_once():
    world = world_of(work("a", timeout="1s"), capabilities=[{"name": "work", "remote": True}])
    send(world, commands.Start)
    world.fire_next_timer()
    assert world.remote[-1].type == TASK_CANCELLED
    for _ in range(2):
        send(world, commands.Result, token=world.requests[0].token, output={"paid": True})
    assert [(e.data.item, e.data.output) for e in world.changes if e.type == LATE_RESULT] == [
        ("a", {"paid": True})
    ]
    assert states(world) == {"a": "FAULTED", "case": "FAULTED"}
    assert "paid" not in world.cases["example", "K"].context.view()


def test_an_answer_counts_only_for_its_own_attempt_and_run():
    world = world_of(work("a", retry=2, timeout="1m"))
    send(world, commands.Start)
    world.answer(world.requests[0], Answer(error="down"))
    world.fire_next_timer()
    world.answer(world.requests[0], Answer("of the first attempt"))
    world.fire_next_timer()
    send(world, commands.Retry)
    world.answer(world.requests[1], Answer("of the first run"))
    assert states(world)["a"] == "RUNNING"
    world.answer(world.requests[2], Answer())
    assert states(world)["a"] == "COMPLETED"


def test_a_child_that_ended_before_it_heard_of_its_cancellation_is_a_late_result():
    definitions = {"example": {"bindings": [{"name": "kid", "on": START, "subCase": {"name": "child"}}]}}
    world = CheckedWorld(plans_of(definitions | {"child": {"bindings": [work("a")]}}), DAY)
    effects, address = Effects(), {"definition": "example", "key": "K", "time": world.now}
    case = world.engine.apply(None, inputs.Start(id="1", **address), world.now, effects)
    ended = inputs.ChildEnded(id="3", item="kid", run=1, state="COMPLETED", context={"n": 1}, **address)
    for message in (inputs.Cancel(id="2", **address), ended, ended):
        world.engine.apply(case, message, world.now, effects)
    assert [event.data.output for event in effects.changes if event.type == LATE_RESULT] == [{"n": 1}]
    assert case.items["kid"].state == "CANCELLED"


def test_idempotency_keys_differ_for_all_different_work_and_only_for_that():
    definitions = {
        "example": {
            "actionGates": [{"actionType": "pay", "autoApprove": True}],
            "bindings": [
                work("flaky", retry=2),
                work("each", forEach={"in": "[1, 1]"}),
                work("again", on={"cloudEvent": "t"}, repeatable=True),
                work("gated"),
                {"name": "kid", "on": START, "subCase": {"name": "child"}},
            ],
        },
        "child": {"bindings": [work("inner")]},
    }
    events = [{"event": {"type": "t", "subject": key}} for key in "KKL"]
    fails = {"takes": "3s", "error": "down"}
    scripted = {
        "flaky": fails,
        "each": fails,
        "inner": fails,
        "gated": [{"propose": {"type": "pay"}}, fails] * 2,
    }
    script = {"inputs": [*events, {"at": "1m", "retry": {"key": "K"}}], "work": scripted}
    requests = play_every_way(plans_of(definitions), script).requests
    work_to_key = {
        (
            (r.key.removesuffix("/2"), r.name, r.run if r.name == "again" else 0, bool(r.approved)),
            r.idempotency_key,
        )
        for r in requests
    }
    assert len(requests) == 9 + 8 + 7  # K, L, and K again
    assert len(work_to_key) == len(dict(work_to_key)) == len(set(dict(work_to_key).values())) == 8 + 7


def test_jitter_differs_between_cases_and_stays_within_the_pause():
    world = world_of(work("a", retry={"max": 2, "delay": "10s", "backoff": "exponential-with-jitter"}))
    for key in "ABCDEFGH":
        send(world, commands.Start, key)
        world.answer(world.requests[-1], Answer(error="down"))
    pauses = {case.next_timer()[0] - world.now for case in world.cases.values()}
    assert len(pauses) > 4 and 5000 <= min(pauses) <= max(pauses) <= 10_000


def test_a_trace_follows_its_cause_through_a_cascade():
    first, second = (f"00-{digit * 32}-{digit * 16}-01" for digit in "12")
    bindings = [
        work("a", on={"cloudEvent": "one"}),
        work("gate", requires={"bindings": ["a"]}),
        work("b"),
        {"name": "c", "on": {"cloudEvent": "two"}},
    ]
    script = {
        "inputs": [
            {"event": {"type": kind, "subject": "K", "traceparent": trace}}
            for kind, trace in (("one", first), ("two", second))
        ],
        "work": {"a": {"error": "down"}},
    }
    traces = {e.data.item: e.traceparent for e in play_every_way({"bindings": bindings}, script).changes}
    assert (traces["a"], traces["gate"], traces["c"]) == (first, first, second)


def test_a_fault_of_the_engine_ends_one_case_which_can_be_retried(monkeypatch):
    world = world_of(
        work("a"),
        {"name": "steps", "on": START, "steps": [{"step": "s", "action": "work"}]},
        {"name": "ask", "on": START, "humanTask": {}},
        {"name": "untouched", "on": {"cloudEvent": "t"}},
    )
    send(world, commands.Start)
    effects, token = Effects(), world.requests[0].token
    result = inputs.Result(
        definition="example", key="K", id="1", time=world.now, token=token, answer=Answer()
    )
    with monkeypatch.context() as patch:
        patch.setattr(lifecycle, "finish", lambda *_: 1 / 0)
        case = world.engine.apply(world.cases["example", "K"], result, world.now, effects)
    assert isinstance(effects.crashes.pop(), ZeroDivisionError)
    world._absorb(case, effects)
    assert set(states(world).values()) == {"FAULTED", "CANCELLED"}
    assert "internal error" in case.header.error

    send(world, commands.Retry)
    for request in world.requests[2:]:
        world.answer(request, Answer())
    send(world, commands.Vote, item="ask", voter="u1", outcome="approve")
    publish(world, "t")
    assert set(states(world).values()) == {"COMPLETED"}


HUGE = f'"x" * {limits.VALUE_BYTES}'


@pytest.mark.parametrize(
    "definition",
    [
        {"bindings": [work("a")], "output": HUGE},
        {"bindings": [work("a")], "capabilities": [{"name": "work", "outputProjection": f"{{a: ({HUGE})}}"}]},
        {
            "bindings": [work("a", inputProjectionOverride=HUGE)],
            "capabilities": [{"name": "work", "remote": True}],
        },
        {"bindings": [{"name": "a", "on": START, "humanTask": {"inputMapping": HUGE}}]},
        {
            "bindings": [
                {"name": "a", "on": START, "subCase": {"name": "example", "inputMapping": f"{{a: ({HUGE})}}"}}
            ]
        },
        {"bindings": [work("a", forEach={"in": "[1, 2]"}, inputProjectionOverride=HUGE + " | .[9:]")]},
        {"bindings": [work("a", forEach={"in": f"[range({limits.FAN_OUT + 1})]"})]},
    ],
)
def test_a_value_past_its_limit_faults_with_the_limit(definition):
    last = play(definition, {"work": {"a": {"echo": True}}}).changes[-1].data
    assert last.to == "FAULTED"
    assert "over the limit of" in last.error.message


def test_a_full_queue_refuses_an_event_that_can_be_sent_again(monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_FIRINGS", 2)
    world = world_of(work("book", on={"cloudEvent": "t"}, repeatable=True))
    for event_id in "abcd":
        publish(world, "t", id=event_id)
    assert [refusal.id for refusal in world.refusals] == ["d"]
    world.now += 1
    world.answer(world.requests[0], Answer())
    publish(world, "t", id="d")
    while world.running:
        world.answer(world.requests[-1], Answer())
    assert [request.event["id"] for request in world.requests] == list("abcd")


def test_only_bindings_that_fire_each_other_are_stopped(monkeypatch):
    monkeypatch.setattr(limits, "UNPROMPTED_RUNS", 5)
    watchers = [
        work(
            name,
            on={"contextChange": {}},
            repeatable=True,
            inputProjectionOverride=f"{{{name}: (.{other} + 1)}}",
        )
        for name, other in ("ab", "ba")
    ]
    world = play({"bindings": watchers}, {"work": {"work": {"echo": True}}})
    assert "fired each other" in world.changes[-1].data.error.message

    writers = [work(f"w{n}", contextWrite={"n": n}) for n in range(9)]
    assert states(play({"bindings": [watchers[0], *writers]}))["case"] == "COMPLETED"


@pytest.mark.parametrize(("spared", "called"), [(False, []), (True, ["slow"])])
def test_a_straggler_that_started_in_the_same_batch_is_not_called_unless_it_is_spared(spared, called):
    def event(name):
        return {"name": name, "on": {"cloudEvent": name}}

    either = {"bindings": ["quick", "slow"], "atLeast": 1, "onThresholdReached": "CANCEL"}
    other = event("other") | {"requires": {"bindings": ["slow"]}} if spared else event("other")
    world = world_of(work("slow"), event("quick"), event("gate") | {"requires": either}, other)
    effects, address = Effects(), {"definition": "example", "key": "K", "time": world.now}
    case = world.engine.apply(None, inputs.Start(id="1", **address), world.now, effects)
    quick = {"source": "/s", "id": "2", "type": "quick", "subject": "K"}
    world.engine.apply(case, world.catalog.route(quick, world.now)[0][0], world.now, effects)
    assert [request.name for request in effects.starts.values()] == called


def test_an_event_sent_again_after_the_retention_gives_new_ids_and_the_same_idempotency_key():
    world = world_of(work("a", on={"cloudEvent": "t"}), retention="1d")
    keys = set()
    for _ in range(2):
        publish(world, "t")
        keys.add((request := world.started.pop()).idempotency_key)
        world.answer(request, Answer())
        world.now += 2 * DAY
    assert len({event.id for event in world.changes}) == len(world.changes) == 8
    assert len(keys) == 1
