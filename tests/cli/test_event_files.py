import json

import pytest
from quorumbus.cli.event_file import read_events
from quorumbus.definition.problems import DefinitionError
from quorumbus.events.commands import Vote
from quorumbus.events.topics import Topics

from tests.cli.invoking import event

EVENTS = [event("a", data={"text": "é\u2028],", "id": 2**70}), event("b")]
A, B = (json.dumps(one, ensure_ascii=False) for one in EVENTS)
LAYOUTS = {
    "lines": f"{A}\n{B}",
    "CRLF and blank lines": f"\r\n{A}\r\n  \r\n{B}\r\n\r\n",
    "batch": json.dumps(EVENTS),
    "indented batch": json.dumps(EVENTS, indent=2),
    "indented events": "\n".join(json.dumps(one, indent=2) for one in EVENTS),
    "two files joined": f"{A}\n\ufeff{B}\n",
}


def read(folder, content, commands=True):
    (folder / "f").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_events("f", Topics("p"), commands=commands)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_way_of_saving_gives_the_same_events(folder, layout, encoding):
    entries = read(folder, LAYOUTS[layout].encode(encoding))
    assert [json.loads(entry.record.values[0]) for entry in entries] == EVENTS


def test_numbers_stay_exact(folder):
    (entry,) = read(folder, B[:-1] + ', "data": 0.12345678901234567890123}')
    assert b"0.12345678901234567890123" in entry.record.values[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{A}\n\n{B[:-1]}\n{A}", "f:3: not valid JSON"),
        (f"[\n{A},\n{{}}\n]", "f:3: not a CloudEvent 1.0: specversion is missing"),
        (f"\n[{A},\n{B}", "f:2: the batch has no closing `]`"),
        (f"{B}\n{A}".replace("\u2028", "").encode("cp1252"), "f:2: not UTF-8 text"),
        (
            f"{A}\n5\n{json.dumps(event('a') | {'id': ''})}",
            "f:2: not a CloudEvent: it is not a JSON object\nf:3: ",
        ),
        (B[:-1] + ', "data": ' + "[" * 9000 + "]" * 9000 + "}", "f:1: nested deeper than 100 levels"),
        (json.dumps(event("a", data="x" * 2**20)), "over the limit of 1,048,576"),
        (json.dumps(event("quorumbus.vote", data={"key": "K"})), "f:1: bad data for quorumbus.vote"),
    ],
    ids=range(8),
)
def test_a_bad_event_is_named_by_its_line(folder, content, message):
    with pytest.raises(DefinitionError) as refusal:
        read(folder, content)
    assert message in str(refusal.value)


def test_votes_go_to_their_own_topic_or_are_refused(folder):
    vote = json.dumps(Vote("d", "K", "review", "u1", "approve").to_event())
    assert [entry.record.topic for entry in read(folder, f"{A}\n{vote}")] == ["p.events", "p.votes"]
    with pytest.raises(DefinitionError, match=r"f:1: the type 'quorumbus\.vote' is reserved"):
        read(folder, vote, commands=False)
