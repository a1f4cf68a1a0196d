"""Definitions named on a command line."""

import re
from collections.abc import Iterable
from pathlib import Path

from quorumbus.definition.loader import load
from quorumbus.definition.model import Definition
from quorumbus.engine.plan import Plan


def load_plans(references: Iterable[str]) -> list[Plan]:
    """Each reference is a file, a folder or MODULE:APP."""
    sources: list[str | Definition] = []
    for reference in references:
        if re.search(r":\w+$", reference) and not Path(reference).exists():
            from quorumbus.app import import_app

            sources += import_app(reference).definitions
        else:
            sources.append(reference)
    return [Plan(definition) for definition in load(sources)]
