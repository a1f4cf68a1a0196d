"""Judges a run by its topics and the handlers' ledger alone. It imports nothing of quorumbus.

lost          an input with no effect, a gap in a case's sequence, an ending other than the inputs call for,
              a completed call that no handler ran, or a poison record with no dead letter
doubled       a repeated event that differs, a change or a posting that counted twice, two idempotency keys
              for one action or one for two, or a handler run that rests on a change which was not yet stored
out_of_order  a first delivery after a later one, a change from a state that its item was not in,
              or postings applied in another order than they were sent
stuck         a case that started and did not end

A handler that runs again under the same key is allowed, and is counted as `handler_repeats`.
"""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from chaos.evidence import Action, HandlerRun, Record, read_ledger, read_topic

VIOLATIONS = ("lost", "doubled", "out_of_order", "stuck")
_STARTS = {
    "trade.executed": "trade",
    "basket.ordered": "basket",
    "payment.prepared": "approval",
    "account.posted": "account",
    "probe.sent": "probe",
}
CaseName = tuple[str, str]


class Change(NamedTuple):
    content: int
    """A hash of the record."""
    published: int
    time: str
    step: tuple[str | None, int | None, str | None, str | None]
    """Item, run, from and to; a late result has no `to`."""
    output: Any


class Checker:
    def __init__(self, read: Callable[[str], Iterable[Record]], ledger: Iterable[HandlerRun]) -> None:
        self.findings: list[tuple[str, str]] = []
        self._counts: Counter[str] = Counter()
        self._endings: dict[CaseName, str] = {}
        """What the inputs call for."""
        self._postings: dict[CaseName, list[int]] = defaultdict(list)
        self._probes: dict[CaseName, dict[str, Any]] = {}
        self._histories: dict[CaseName, dict[int, Change]] = defaultdict(dict)
        self._starts: dict[Action, Change] = {}
        self._outputs: dict[Action, Any] = {}
        self._takeover: dict[str, float] = {}
        self._read_inputs(read)
        self._read_changes(read("plan-items"))
        for case in self._endings.keys() | self._histories.keys():
            self._judge(case)
        self._judge_handlers(ledger)

    def summary(self) -> dict[str, Any]:
        found = Counter(kind for kind, _ in self.findings)
        cases = {"cases": len(self._endings) - len(self._probes)}
        return (
            cases | {kind: found[kind] for kind in VIOLATIONS} | {"takeover_s": self._takeover} | self._counts
        )

    def _find(self, kind: str, subject: object, what: str) -> None:
        self.findings.append((kind, f"{subject}: {what}"))

    def _read_inputs(self, read: Callable[[str], Iterable[Record]]) -> None:
        poison, seen = set(), set()
        votes: dict[str, list[int]] = defaultdict(list)
        for topic in ("events", "commands", "votes", "inbox"):
            for record in read(topic):
                if record.key.startswith(b"poison"):
                    poison.add(record.place)
                elif topic != "inbox" and (event := json.loads(record.value))["id"] not in seen:
                    seen.add(event["id"])
                    if topic == "votes":
                        votes[event["data"]["key"]].append(record.time)
                    else:
                        self._expect(event)
        for record in read("human-tasks"):
            if (notice := json.loads(record.value))["type"].endswith(".opened"):
                key, expires = notice["data"]["key"], _milliseconds(notice["data"]["expires"])
                if sum(time <= expires for time in votes[key]) >= 2:
                    self._endings["approval", key] = "COMPLETED"
        for record in read("dead-letters"):
            topic, partition, offset = (
                record.headers[f"quorumbus_{n}"] for n in ("topic", "partition", "offset")
            )
            poison.discard((topic.decode(), int(partition), int(offset)))
        for place in poison:
            self._find("lost", place, "a poison record has no dead letter")

    def _expect(self, event: dict[str, Any]) -> None:
        data = event["data"]
        if event["type"] == "quorumbus.command.start":
            self._endings[data["definition"], data["key"]] = "COMPLETED"
        if (definition := _STARTS.get(event["type"])) is None:
            return
        case = definition, event["subject"]
        self._endings[case] = "FAULTED" if definition == "approval" or data.get("sanctioned") else "COMPLETED"
        if definition == "basket":
            self._endings |= {("leg", f"basket/{case[1]}/{leg}"): "COMPLETED" for leg in ("left", "right")}
        elif definition == "account":
            self._postings[case].append(data["number"])
        elif definition == "probe":
            self._probes[case] = data

    def _read_changes(self, records: Iterable[Record]) -> None:
        places: dict[str, tuple[CaseName, int]] = {}
        latest: dict[CaseName, int] = {}
        for record in records:
            event = json.loads(record.value)
            data, sequence = event["data"], int(event["sequence"])
            case = data["definition"], data["key"]
            history = self._histories[case]
            if places.setdefault(event["id"], (case, sequence)) != (case, sequence):
                self._find("doubled", case, f"the id {event['id']} names two events")
            if sequence in history:
                self._counts["repeated_events"] += 1
                if history[sequence].content != hash(record.value):
                    self._find("doubled", case, f"a repeat of event {sequence} differs")
                continue
            if sequence < latest.get(case, 0):
                self._find("out_of_order", case, f"event {sequence} came after {latest[case]}")
            latest[case] = max(sequence, latest.get(case, 0))
            step = data.get("item"), data.get("run"), data.get("from"), data.get("to")
            history[sequence] = Change(
                hash(record.value), record.time, event["time"], step, data.get("output")
            )
            self._counts["events"] += 1

    def _judge(self, case: CaseName) -> None:
        history = self._histories.get(case)
        if not history:
            return self._find("lost", case, "it never started")
        if has_gaps := len(history) != max(history):
            self._find("lost", case, f"its sequence has gaps: {sorted(history)}")
        states: dict[tuple[str | None, int | None], str] = {}
        postings = []
        for _, change in sorted(history.items()):
            item, run, before, after = change.step
            if after is None:
                continue
            state = states.get((item, run), "PENDING" if item else None)
            if state not in (None, "PENDING", "RUNNING") or state == after:
                self._find("doubled", case, f"{item} became {after} when it was {state}")
            elif state != before and not has_gaps:
                self._find("out_of_order", case, f"{item} left {before} when it was {state}")
            states[item, run] = after
            if item and run and after == "RUNNING":
                self._starts[*case, item, run] = change
            elif item and run and after == "COMPLETED":
                self._outputs[*case, item, run] = change.output
                postings += [change.output["number"]] if item == "post" else []
        ending, wanted = states.get((None, None), "RUNNING"), self._endings.get(case)
        settled = states.get(("settle", 1))
        if ending == "RUNNING":
            self._find("stuck", case, "it never ended")
        elif wanted is None:
            self._find("doubled", case, "no input asked for it")
        elif ending != wanted or (settled == "COMPLETED") != (wanted == "COMPLETED" and case[0] != "account"):
            self._find("lost", case, f"it is {ending} with settle {settled}, and should be {wanted}")
        elif postings != (sent := self._postings.get(case, [])):
            kind = "out_of_order" if sorted(postings) == sorted(sent) else "lost"
            self._find("doubled" if len(set(postings)) < len(postings) else kind, case, f"posted {postings}")
        elif (probe := self._probes.get(case)) and probe["fault"] in ("kill", "sigterm"):
            seconds = round((history[max(history)].published - probe["at"]) / 1000, 1)
            self._takeover[probe["fault"]] = max(seconds, self._takeover.get(probe["fault"], 0))

    def _judge_handlers(self, ledger: Iterable[HandlerRun]) -> None:
        keys: dict[Action, str] = {}
        actions: dict[str, Action] = {}
        receipts: dict[str, Action] = {}
        for action, key, receipt, time, basis in ledger:
            self._counts["handler_runs"] += 1
            self._counts["handler_repeats"] += action in keys
            receipts[receipt] = action
            if keys.setdefault(action, key) != key or actions.setdefault(key, action) != action:
                self._find("doubled", action, "its idempotency key is not its own and only one")
            if action not in self._starts or _milliseconds(self._starts[action].time) > time:
                self._find("doubled", action, "a handler ran before the start that counted")
            for member, given in basis.items():
                if (self._outputs.get((*action[:2], member, 1)) or {}).get("receipt") != given:
                    self._find("doubled", action, f"it was given a result of {member} that did not count")
        for action, output in self._outputs.items():
            is_call = action[2] not in ("left", "right", "legs", "release")
            if is_call and receipts.get((output or {}).get("receipt", "")) != action:
                self._find("lost", action, "it completed, and no handler gave that result")


def _milliseconds(instant: str) -> int:
    return round(datetime.fromisoformat(instant).timestamp() * 1000)


def main(kafka: str, prefix: str, ledger: str) -> None:
    checker = Checker(
        lambda topic: read_topic(kafka, f"{prefix}.{topic}", topic == "dead-letters"),
        read_ledger(Path(ledger)),
    )
    shown: Counter[str] = Counter()
    for kind, text in checker.findings:
        shown[kind] += 1
        if shown[kind] <= 5:
            print(kind, text, file=sys.stderr)
    print(json.dumps(checker.summary()))


if __name__ == "__main__":
    main(*sys.argv[1:])
