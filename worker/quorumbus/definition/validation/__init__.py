"""The rules that span fields. The engine relies on them, whichever surface wrote the definition."""

from quorumbus.definition.model import Definition
from quorumbus.definition.problems import Problem
from quorumbus.definition.validation import bindings, capabilities, case, people, quorums, sizes, steps


def validate(definition: Definition) -> list[Problem]:
    """Everything that is wrong with one definition. Paths are those of the full form."""
    if too_large := list(sizes.check(definition)):
        return too_large
    subjects = (case, bindings, quorums, capabilities, people, steps)
    return [problem for subject in subjects for problem in subject.check(definition.spec)]
