import json
import re

import pytest
from desk import event
from jsonschema import Draft202012Validator

from rig import wait_until


def test_every_reply_fits_the_openapi_document(dev):
    dev.payment("P-shape")
    dev.publish(event("trade.executed", None))
    wait_until(lambda: dev.get("dead-letters")["letters"], "a dead letter")
    document = dev.get("openapi.json")
    assert set(re.findall(r'schemas/(\w+)"', json.dumps(document))) <= set(document["components"]["schemas"])
    new, old = (found["version"] for found in dev.get("definitions")["versions"] if found["name"] == "trade")
    query = {"definition": "payment", "key": "P-shape", "version": new, "old": old, "new": new}
    readable = {path: methods["get"] for path, methods in document["paths"].items() if "get" in methods}
    assert set(document["paths"]) - set(readable) == {"/api/events", "/api/votes"}
    for path, operation in readable.items():
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        validator = Draft202012Validator({"$ref": schema["$ref"], "components": document["components"]})
        validator.validate(dev.get(path.removeprefix("/api/"), **query))


def test_a_case_is_sent_again_only_once_it_has_changed(dev):
    dev.payment("P-tag")
    query = {"definition": "payment", "key": "P-tag"}
    known = {"if-none-match": dev.http.get("/api/case", params=query).headers["etag"]}
    assert dev.http.get("/api/case", params=query, headers=known).status_code == 304
    dev.vote("P-tag", voter="u1", groups=["treasury"])
    dev.case("payment", "P-tag", lambda view: view["approvals"][0]["votes"])
    assert dev.http.get("/api/case", params=query, headers=known).status_code == 200


def pages_of(desk, path, field, **query):
    found, cursor = [], {}
    while True:
        page = desk.get(path, **query, **cursor)
        found += page[field]
        if not page["next"]:
            return found
        cursor = {"cursor": page["next"]}


def test_the_inbox_holds_a_ballot_until_it_is_decided(dev):
    keys = [f"P-inbox-{number}" for number in range(5)]
    dev.publish(*(event("payment.prepared", key, {"maker": "maker"}) for key in keys))
    dev.case("payment", keys[-1])

    def waiting():
        found = [approval["task"]["key"] for approval in pages_of(dev, "approvals", "approvals", limit=2)]
        assert dev.get("session")["casesWithBallots"] == len(found)
        return [key for key in found if key in keys]

    assert waiting() == keys
    for voter in ("u1", "u2"):
        dev.vote(keys[2], voter=voter, groups=["treasury"])
    assert dev.ended("payment", keys[2])["state"] == "COMPLETED"
    assert waiting() == keys[:2] + keys[3:]


def test_cases_are_selected_by_definition_state_and_age(dev):
    dev.publish(event("trade.executed", "both", {"listed": "Example"}))
    dev.ended("trade", "both")
    dev.payment("both")

    def definitions(**query):
        listed = [
            row["definition"] for row in pages_of(dev, "cases", "cases", **query) if row["key"] == "both"
        ]
        assert sorted(listed) == [row["definition"] for row in dev.get("cases", key="both", **query)["cases"]]
        return sorted(listed)

    assert definitions() == definitions(newer_than="1h") == ["payment", "trade"]
    assert definitions(state="faulted") == definitions(definition="trade") == ["trade"]
    assert definitions(state="RUNNING") == definitions(state="STALLED") == ["payment"]
    assert definitions(older_than="1h") == definitions(state="COMPLETED") == []


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("cases?state=DONE", 400, "not a state"),
        ("cases?older_than=5", 400, "not a duration"),
        ("cases?limit=1001", 400, "limit"),
        ("cases?cursor=nonsense", 400, "cursor"),
        ("cases?definition=trades", 404, "it has batch, leg, payment, trade"),
        ("case?definition=trade", 400, "key: Field required"),
        ("case?definition=trade&key=none", 404, "no case 'none'"),
        ("diff?old=a&new=b", 404, "hash 'a'"),
        ("dead-letters?cursor=x", 400, "cursor"),
    ],
)
def test_a_bad_query_is_told_why(dev, address, status, cause):
    response = dev.http.get(f"/api/{address}")
    assert response.status_code == status and cause in response.json()["error"]
