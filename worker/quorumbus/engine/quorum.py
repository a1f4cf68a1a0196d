"""The one quorum rule. Guards, compounds, groups, fan-outs, votes and quorum steps all count here."""

from dataclasses import dataclass
from hashlib import blake2b

from quorumbus import values
from quorumbus.definition.expressions import Expression, ExpressionError
from quorumbus.engine.case import Case
from quorumbus.engine.records import Tally
from quorumbus.values import Json

MET = "met"
UNREACHABLE = "unreachable"
CLOSED = "closed"


@dataclass(frozen=True, slots=True)
class Rule:
    members: tuple[str, ...]
    needed: int
    mandatory: frozenset[str] = frozenset()
    agree_on: Expression | None = None
    cancels: bool = False
    need_only_end: frozenset[str] = frozenset()

    def new_tally(self, case: Case) -> Tally:
        return new_tally(case, self.needed, len(self.members), len(self.mandatory), self.agree_on)


def new_tally(
    case: Case, needed: int, size: int, mandatory: int = 0, agree_on: Expression | None = None
) -> Tally:
    tally = Tally(needed, size, mandatory_open=mandatory)
    if agree_on:
        case.header.serial += 1
        tally.agreeing, tally.round = 0, case.header.serial
    return tally


def judge(tally: Tally) -> str | None:
    counted = tally.completed if tally.agreeing is None else tally.agreeing
    if counted >= tally.needed and not tally.mandatory_open and not tally.mandatory_lost:
        return MET
    still_open = tally.size - tally.completed - tally.lost
    if tally.mandatory_lost or counted + still_open < tally.needed:
        return UNREACHABLE
    return None


def count(
    case: Case,
    key: str,
    tally: Tally,
    completed: bool,
    mandatory: bool = False,
    agree_on: Expression | None = None,
    output: Json = None,
) -> str | None:
    """Counts one member's end, and gives the verdict if that decided the quorum.

    If `agree_on` raises, the quorum is closed and the error goes to the caller.
    """
    case.tallies.put(key, tally)
    if completed:
        tally.completed += 1
    else:
        tally.lost += 1
    if mandatory:
        tally.mandatory_open -= 1
        tally.mandatory_lost += not completed
    if tally.verdict:
        return None
    if agree_on and completed:
        try:
            _count_answer(case, key, tally, answer_of(agree_on, output))
        except ExpressionError:
            tally.verdict = CLOSED
            raise
    tally.verdict = judge(tally)
    return tally.verdict


def answer_of(agree_on: Expression, output: Json) -> str:
    return blake2b(values.canonical(agree_on(output)), digest_size=16).hexdigest()


def why_unreachable(tally: Tally, member: str, state: str) -> str:
    if tally.mandatory_lost:
        return f"quorum unreachable: the mandatory member {member} is {state}"
    if tally.size - tally.lost >= tally.needed:
        return f"quorum unreachable: {tally.needed} of {tally.size} must agree, and no answer can get there"
    return (
        f"quorum unreachable: needs {tally.needed} of {tally.size}, "
        f"and {tally.lost} lost now that {member} is {state}"
    )


def _count_answer(case: Case, key: str, tally: Tally, answer: str) -> None:
    note = f"answer|{key}|{answer}"
    counted_in, votes = case.notes.get(note, (0, 0))
    votes = votes + 1 if counted_in == tally.round else 1
    case.notes.put(note, (tally.round, votes))
    if votes > (tally.agreeing or 0):
        tally.agreeing, tally.answer = votes, answer


def agrees(agree_on: Expression, output: Json, answer: str | None) -> bool:
    try:
        return answer_of(agree_on, output) == answer
    except ExpressionError:
        return False  # only a member that ended after the verdict can get here
