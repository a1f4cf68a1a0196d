"""A case as a test sees it: a copy, taken at one moment."""

from dataclasses import dataclass
from typing import Any

from quorumbus import values
from quorumbus.engine.case import Case
from quorumbus.engine.plan import Plan
from quorumbus.events.outgoing import CASE_CHANGED, ITEM_CHANGED, Event, StateChange


@dataclass(frozen=True)
class ItemView:
    """An item's last run."""

    state: str = "PENDING"
    reason: str | None = None
    output: Any = None
    error: str | None = None
    run: int = 1


@dataclass(frozen=True)
class CaseView:
    state: str
    reason: str | None
    output: Any
    error: str | None
    context: dict[str, Any]
    items: dict[str, ItemView]
    changes: list[StateChange]
    """Its part of the state topic."""

    def __getitem__(self, name: str) -> ItemView:
        if name not in self.items:
            raise KeyError(f"there is no item {name!r}, only {', '.join(self.items)}")
        return self.items[name]


def view_of(plan: Plan, case: Case, state_topic: list[Event[Any]]) -> CaseView:
    header = case.header
    changes = [
        event.data
        for event in state_topic
        if event.type in (CASE_CHANGED, ITEM_CHANGED) and event.id.startswith(header.uid)
    ]
    items = {name: ItemView() for name in plan.nodes if name}
    published = {*items, *(change.item for change in changes)}
    for item in case.items.values():
        if item.name in published:
            items[item.name] = ItemView(
                item.state, item.reason, values.copy(item.output), item.error, item.run
            )
    output = next(change.output for change in reversed(changes) if change.item is None)
    context = values.copy(case.context.view())
    return CaseView(header.state, header.reason, values.copy(output), header.error, context, items, changes)
