import asyncio
import socket
import threading
from datetime import UTC, datetime, timedelta

import pytest
from cloudevents.core.v1.event import CloudEvent
from pydantic import BaseModel
from quorumbus import App, Permanent, Proposal, Reject
from quorumbus.definition import CaseBuilder, ForEach, OnScope
from quorumbus.errors import SetupError
from quorumbus.testing import Harness, make_task


def app_with(handler, concurrency=None, **binding):
    case = CaseBuilder("job")
    case.handler(name="work", concurrency=concurrency)(handler)
    case.binding(name="a", capability="work", **{"on": OnScope()} | binding)
    return App(case)


async def nap(task):
    await asyncio.sleep(0.1)
    await asyncio.sleep(0.2)
    return {"key": task.key}


def test_a_sleep_passes_in_virtual_time():
    with Harness(app_with(nap)) as harness:
        harness.advance("400d")
        harness.start("K")
        harness.advance("299ms")
        assert harness.case("K")["a"].state == "RUNNING"
        harness.advance(timedelta(milliseconds=1))
        assert (harness.case("K").state, harness.case("K").context) == ("COMPLETED", {"key": "K"})
        assert harness.now == datetime(2028, 2, 8, 9, 0, 0, 300_000, UTC)


async def test_it_works_inside_an_async_test():
    with Harness(app_with(nap)) as harness:
        harness.start("K")
        harness.advance("1s")
        assert harness.case("K").state == "COMPLETED"


def test_work_that_ends_at_its_deadline_beats_it():
    with Harness(app_with(nap, timeout="300ms")) as harness:
        harness.start("K")
        harness.advance("1h")
        assert harness.case("K").state == "COMPLETED"


def test_a_plain_handler_runs_on_a_thread_and_takes_no_time():
    def plain(task):
        threading.Event().wait(0.02)
        return {"main": threading.current_thread() is threading.main_thread()}

    with Harness(app_with(plain, timeout="1ms")) as harness:
        harness.start("K")
        assert harness.case("K")["a"].output == {"main": False}


def test_a_handler_may_talk_to_a_socket():
    ours, theirs = socket.socketpair()

    async def ask(task):
        reader, writer = await asyncio.open_connection(sock=ours)
        threading.Timer(0.01, theirs.sendall, [b"pong\n"]).start()
        line = await reader.readline()
        writer.close()
        return line.decode()

    with theirs, Harness(app_with(ask)) as harness:
        harness.start("K")
        assert harness.case("K")["a"].output == "pong\n"


def test_a_timeout_and_the_end_of_the_test_cancel_the_handler():
    cancelled = []

    async def stuck(task):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append((task.key, task.cancelled))

    with Harness(app_with(stuck, timeout="1h")) as harness:
        harness.start("K")
        harness.advance("1h")
        assert cancelled == [("K", True)]
        assert harness.case("K")["a"].reason == "deadline"
        harness.start("L")
    assert cancelled == [("K", True), ("L", True)]


@pytest.mark.parametrize(
    ("error", "attempts", "state"),
    [(OSError("down"), 3, "FAULTED"), (Permanent("down"), 1, "FAULTED"), (Reject("down"), 1, "REJECTED")],
)
def test_what_a_handler_raises(error, attempts, state):
    def fail(task):
        raise error

    with Harness(app_with(fail, retry=3)) as harness:
        harness.start("K")
        harness.advance("1m")
        assert [task.attempt for task in harness.calls("work")] == [1, 2, 3][:attempts]
        assert harness.case("K")["a"].state == state
        assert "down" in harness.case("K")["a"].error


def test_a_replaced_handler_serves_later_calls_of_that_harness_only():
    app = app_with(nap)
    with Harness(app) as harness:
        harness.start("K")
        harness.replace("work", lambda task: "fake")
        harness.start("L")
        harness.advance("1s")
        assert [harness.case(key)["a"].output for key in "KL"] == [{"key": "K"}, "fake"]
    assert app.handlers == {"work": nap}


def test_concurrency_caps_the_calls_at_a_time():
    app = app_with(nap, concurrency=600, for_each=ForEach(in_="[range(1800)]"))
    with Harness(app) as harness:
        harness.start("K")
        harness.advance("600ms")
        assert sum(item.state == "COMPLETED" for item in harness.case("K").items.values()) == 1200
        harness.advance("300ms")
        assert harness.case("K").state == "COMPLETED"


def test_events_and_commands_reach_the_case():
    case = CaseBuilder("job", output=".n")
    case.binding(name="a", on="asked", when=".n", steps=[{"step": "s", "wait": "go", "action": "work"}])
    with Harness(App(case), now=datetime(2030, 1, 1, tzinfo=UTC)) as harness:
        harness.replace("work", lambda task: 1 / 0)
        event = CloudEvent(
            {"id": "1", "source": "/s", "type": "asked", "subject": "K", "specversion": "1.0"}, [1]
        )
        harness.publish(event)
        harness.update("K", {"n": 5})
        harness.signal("K", "go")
        assert harness.case("K")["a/s"].error.startswith("ZeroDivisionError")
        assert harness.calls()[0].event.get_data() == [1]
        harness.replace("work", nap)
        harness.retry("K")
        assert (harness.case("K")["a"].state, harness.case("K")["a"].run) == ("RUNNING", 2)
        harness.cancel("K")
        assert (harness.case("K").state, harness.case("K").output) == ("CANCELLED", 5)


def test_mistakes_are_named():
    case = CaseBuilder("job").binding(name="a", on="asked", capability="work")
    with Harness(App(case)) as harness:
        harness.publish("asked")
        with pytest.raises(KeyError, match="no subject"):
            harness.case("K")
        with pytest.raises(SetupError, match="did you mean `work`"):
            harness.replace("wrok", nap)
        with pytest.raises(SetupError, match="did you mean `work`"):
            harness.calls("wrok")
        with pytest.raises(SetupError, match="'work', which has no handler"):
            harness.publish("asked", subject="K")
        with pytest.raises(KeyError, match="only a"):
            harness.case("K")["b"]


def test_a_task_for_one_handler():
    deadline, proposal = datetime(2030, 1, 1, tzinfo=UTC), Proposal("payment", parameters={"amount": 9})
    task = make_task({"n": 1}, key="K", results={"a": 2}, item=3, deadline=deadline, approved=proposal)
    assert (task.input, task.key, task.results, task.item) == ({"n": 1}, "K", {"a": 2}, 3)
    assert (task.deadline, task.approved, task.event) == (deadline, proposal, None)
    assert task.idempotency_key != make_task(key="L").idempotency_key


class Quote(BaseModel):
    price: float


async def in_a_task_group(*errors):
    async def fail(error):
        raise error

    async with asyncio.TaskGroup() as group:
        for error in errors:
            group.create_task(fail(error))


@pytest.mark.parametrize(
    ("handler", "state", "words"),
    [
        (lambda task: next(iter([])), "FAULTED", "StopIteration"),
        (lambda task: {"price": float("nan")}, "FAULTED", "NaN or infinity"),
        (lambda task: {"quotes": [Quote(price=float("inf"))]}, "FAULTED", "NaN or infinity"),
        (lambda task: {"at": object()}, "FAULTED", "type object"),
        (lambda task: in_a_task_group(OSError("down"), Reject("a hit")), "REJECTED", "a hit"),
        (lambda task: in_a_task_group(OSError("down")), "FAULTED", "OSError: down"),
    ],
)
def test_odd_endings_of_a_handler_name_their_cause(handler, state, words):
    with Harness(app_with(handler)) as harness:
        harness.start("K")
        harness.advance("1s")
        assert harness.case("K")["a"].state == state
        assert words in harness.case("K")["a"].error


def test_models_and_nulls_anywhere_in_an_output_become_json():
    with Harness(app_with(lambda task: {"quotes": [Quote(price=1.5), None]})) as harness:
        harness.start("K")
        harness.advance("1s")
        assert harness.case("K").context == {"quotes": [{"price": 1.5}, None]}


@pytest.mark.parametrize("handler", [lambda: None, lambda task, other: None, "text"])
def test_a_handler_that_cannot_take_a_task_is_refused_before_anything_runs(handler):
    app = app_with(handler)
    with pytest.raises(SetupError, match="function of one argument"):
        app.require_handlers(app.plans)
