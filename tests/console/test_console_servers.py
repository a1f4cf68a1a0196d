"""`serve`, `cases`, `explain` and `graph --case` beside a worker, on real Kafka and Redis."""

import json
import uuid

import httpx
import pytest
from click.testing import CliRunner
from desk import HERE, PASSWORD, Desk, event
from quorumbus.bus.base import BusError
from quorumbus.cli import main
from quorumbus.console.app import create_app
from quorumbus.console.settings import ConsoleSettings
from quorumbus.runtime.backend import embedded

from rig import WorkerProcess, wait_until

KEY = "T\x1b[2J\n1"


@pytest.fixture(scope="module")
def servers(kafka, redis_url, tmp_path_factory):
    settings = {"kafka": kafka, "redis": redis_url, "prefix": f"test-{uuid.uuid4().hex[:12]}"}
    with WorkerProcess(
        "desk_app:app", folder=tmp_path_factory.mktemp("worker"), cwd=HERE, partitions=3, **settings
    ):
        yield [f"--{name}={value}" for name, value in settings.items()]


@pytest.fixture(scope="module")
def served(servers, users_text, tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    (folder / "users").write_text(users_text)
    with Desk(
        "serve", *servers, "--users-file", folder / "users", folder=folder, auth=("u1", PASSWORD)
    ) as desk:
        desk.publish(event("trade.executed", KEY, {"listed": KEY}))
        desk.ended("trade", KEY)
        yield desk


@pytest.fixture
def command(servers, served):
    return lambda *arguments: CliRunner().invoke(main, [*arguments, *servers])


def test_two_users_release_a_payment_that_came_over_http(served):
    served.payment("P1")
    assert "P1" in [approval["task"]["key"] for approval in served.get("approvals")["approvals"]]
    assert [served.vote("P1", auth=(user, PASSWORD)).status_code for user in ("u1", "u2")] == [202, 202]
    assert served.ended("payment", "P1")["state"] == "COMPLETED"
    assert "P1" not in [approval["task"]["key"] for approval in served.get("approvals")["approvals"]]


def test_nobody_votes_through_a_serve_without_users(servers, tmp_path):
    with Desk("serve", *servers, folder=tmp_path) as desk:
        assert "--users-file" in desk.payment("P2")["refusal"]
        assert desk.vote("P2", voter="u1", groups=["treasury"]).status_code == 403
        assert desk.vote("P2").status_code == 403


def test_dead_letters_are_paged_across_partitions(served):
    keys = [f"late-{number}" for number in range(7)]
    served.publish(*(event("batch.opened", key) for key in keys))
    for key in keys:
        served.ended("batch", key)
    served.publish(*(event("batch.opened", key) for key in keys))
    wait_until(lambda: served.get("dead-letters", limit=1)["total"] == 7, "the dead letters")
    first = served.get("dead-letters", limit=4)
    second = served.get("dead-letters", limit=4, cursor=first["next"])
    letters = first["letters"] + second["letters"]
    assert sorted(letter["key"] for letter in letters) == keys and second["next"] is None
    assert len({letter["position"].partition(":")[0] for letter in letters}) > 1
    assert all("has ended" in letter["reason"] and "batch.opened" in letter["value"] for letter in letters)


def test_cases_lists_pages_and_counts(served, command):
    for key in ("P3", "P4"):
        served.payment(key)
    first = json.loads(command("cases", "payment", "--stalled", "--limit=1", "--json").stdout)
    assert [(row["key"], row["status"]) for row in first["cases"]] == [("P4", "STALLED")]
    second = command("cases", "payment", "--stalled", "--limit=1", "--cursor", first["next"]).stdout
    assert second.splitlines()[1].split()[:4] == ["payment", "P3", "RUNNING", "(stalled)"]
    counted = command("cases", "trade", "--state=faulted", "--count", "--json").stdout
    assert json.loads(counted) == {"trade": {"FAULTED": 1}}
    assert command("cases", "--older-than=1d").stderr == "No cases match.\n"


def test_cases_says_when_nothing_was_deployed_under_its_prefix(servers):
    told = CliRunner().invoke(main, ["cases", *servers, "--prefix=typo"]).stderr
    assert told == "Nothing was deployed under the prefix typo.\nNo cases match.\n"


def test_explain_traces_a_fault_and_keys_stay_text(command):
    spelt = r"T\x1b[2J\n1"
    told = command("explain", "trade", KEY).stdout
    assert f"because check-sanctions REJECTED (rejected): {spelt} is on the sanctions list" in told
    assert spelt in command("cases", "trade").stdout
    chain = json.loads(command("explain", "trade", KEY, "--json").stdout)["faults"][0]["chain"]
    assert [link["item"] for link in chain] == ["settle-trade", "enrich-counterparty", "check-sanctions"]


def test_explain_says_what_it_cannot_find(command):
    for definition, cause in (("trade", "no case 'none'"), ("trades", "it has batch, leg, payment, trade")):
        result = command("explain", definition, "none")
        assert result.exit_code == 2 and cause in result.stderr


def test_graph_draws_a_stored_case(command):
    drawn = command("graph", "trade", "--case", KEY, "--format=mermaid").stdout
    assert any("check-sanctions" in line and line.endswith(":::REJECTED") for line in drawn.splitlines())


async def test_an_event_is_acknowledged_only_once_the_bus_has_it(monkeypatch):
    backend = embedded()
    transport = httpx.ASGITransport(create_app(backend, ConsoleSettings()))

    async def fail(records):
        raise BusError("too few replicas")

    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
        early = await http.post("/api/events", json=event("trade.executed", "k"))
        assert early.status_code == 503 and "start a worker first" in early.text
        await backend.bus.create_topics([backend.topics.events], 1)
        monkeypatch.setattr(backend.bus, "send", fail)
        failed = await http.post("/api/events", json=event("trade.executed", "k"))
        assert (failed.status_code, failed.json()) == (503, {"error": "Kafka failed: too few replicas"})
