from collections import Counter, defaultdict

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from quorumbus.offline.script import DEFAULT_START
from quorumbus.times import parse_instant

from tests.engine.steps.random_trees import DECORATORS, WORK, random_plans
from tests.engine.steps.step_scenarios import check_nothing_is_left
from tests.engine.support import play, play_every_way

START = {"start": {"key": "K"}}
RANDOM = st.randoms(use_true_random=True)
seeded = settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@seeded
@given(RANDOM)
def test_a_tree_ends_by_its_deadline_with_each_step_ended_once_a_pass(random):
    seconds = random.choice((3, 8, 30))
    plans = random_plans(random, f"{seconds}s")
    assume(plans)
    signal = {"at": f"{random.randint(0, 5)}s", "signal": {"key": "K", "name": "go"}}
    world = play_every_way(plans, {"work": WORK, "inputs": [START, signal]})
    case = world.cases["example", "K"]
    assert case.header.ended <= parse_instant(DEFAULT_START) + seconds * 1000
    assert not world.running
    check_nothing_is_left(case)

    ends = defaultdict(list)
    for event in world.changes:
        if event.data.item and event.data.to != "RUNNING":
            ends[event.data.item].append(event.data.run)
    passes = {frozenset(): 1}
    for name, step in plans[0].nodes[""].program.steps.items():
        if step.is_plan_item:
            assert ends[name] and sorted(ends[name]) == list(range(1, len(ends[name]) + 1)), name
            assert passes.setdefault(step.repeaters, len(ends[name])) == len(ends[name]), name


@seeded
@given(RANDOM)
def test_the_retry_command_never_repeats_a_completed_call(random):
    decorators = [name for name in DECORATORS if name != "retry"]  # which does repeat them, as it is meant to
    plans = random_plans(random, f"{random.choice((2, 5, 9))}s", decorators=decorators)
    assume(plans)
    retries = [{"at": f"{minutes}m", "retry": {"key": "K"}} for minutes in (1, 2, 3)]
    world = play_every_way(plans, {"work": WORK, "inputs": [START, *retries]})
    check_nothing_is_left(world.cases["example", "K"])
    instant = Counter(request.idempotency_key for request in world.requests if request.capability == "quick")
    assert set(instant.values()) <= {1}


@seeded
@given(RANDOM)
def test_an_outage_and_the_retry_command_do_the_same_work_as_no_outage(random):
    kinds = ("action", "block", "parallel", "if", "match", "vote")
    decorators = ("when", "forEach", "loop", "semaphore", "delay", "signal", "publish")
    plans = random_plans(random, "1h", kinds, decorators, ["plain"])
    assume(plans)
    smooth = play(plans, {"work": {"plain": {"echo": True}}})
    # Work that hangs is never passed over, as a failure under a barrier would be.
    course = [{"echo": True}] * random.randint(0, 3) + [{"hangs": True}, {"echo": True}]
    retries = [{"at": f"{2 * number}h", "retry": {"key": "K"}} for number in range(1, 60)]
    rough = play(plans, {"work": {"plain": course}, "inputs": [START, *retries]}, "reloaded")
    errors = (event.data.error for world in (smooth, rough) for event in world.changes)
    assume(not any(error and "deadlock" in error.message for error in errors))  # which depends on timing
    assert rough.changes[-1].data == smooth.changes[-1].data
    calls = Counter(request.idempotency_key for request in rough.requests)
    assert calls.keys() == {request.idempotency_key for request in smooth.requests}
    per_name = Counter(request.name for request in smooth.requests)
    hung = sum(number > len(course) - 2 for number in per_name.values())
    assert calls.total() == len(smooth.requests) + hung
    check_nothing_is_left(rough.cases["example", "K"])
