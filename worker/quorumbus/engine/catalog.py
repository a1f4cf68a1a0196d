"""The deployed definitions, and which cases an event is for."""

from collections.abc import Iterable
from decimal import Decimal

from quorumbus import limits, values
from quorumbus.definition.expressions import ExpressionError
from quorumbus.engine.nodes import EventTrigger
from quorumbus.engine.plan import Plan
from quorumbus.events.incoming import BadEvent, refuse_reserved, traceparent_of
from quorumbus.events.inputs import EventArrived, Origin
from quorumbus.values import JsonObject


class Catalog:
    def __init__(self, current: Iterable[Plan] = (), older: Iterable[Plan] = ()) -> None:
        self.versions: dict[str, Plan] = {}
        """Every version that has been seen, since an ended case may still be asked about or retried."""
        self.deploy(current, older)

    def deploy(self, current: Iterable[Plan], older: Iterable[Plan] = ()) -> None:
        """`current` take new cases; `older` are still routed for the cases that they have."""
        self.current = {plan.name: plan for plan in current}
        self._listeners: dict[str, list[Plan]] = {}
        routed = {plan.version: plan for plan in (*self.current.values(), *older)}
        self.versions |= routed
        for plan in routed.values():
            for event_type in plan.triggers_by_type:
                self._listeners.setdefault(event_type, []).append(plan)

    def route(
        self, event: JsonObject, time: int, origin: Origin | None = None
    ) -> tuple[list[EventArrived], list[str]]:
        """An input for each case that the event is for, and the reasons why it could not reach others."""
        try:
            refuse_reserved(event)
        except BadEvent as error:
            return [], [str(error)]
        routed: dict[tuple[str, str], EventArrived] = {}
        problems = []
        for plan in self._listeners.get(event["type"], ()):
            try:
                matches = match(plan, event, origin)
            except BadEvent as error:
                problems.append(f"{plan.name}: {error}")
                continue
            for key, triggers in matches.items():
                if (plan.name, key) not in routed:
                    routed[plan.name, key] = EventArrived(
                        definition=plan.name,
                        key=key,
                        id=event["id"],
                        source=event["source"],
                        time=time,
                        traceparent=traceparent_of(event),
                        origin=origin,
                        event=event,
                        version=plan.version,
                        triggers=triggers,
                        may_start=self.current.get(plan.name) is plan,
                    )
        return list(routed.values()), list(dict.fromkeys(problems))  # versions often fail alike


def match(plan: Plan, event: JsonObject, origin: Origin | None) -> dict[str, list[int]]:
    """Case key to the triggers that the event fires there."""
    matches: dict[str, list[int]] = {}
    try:
        for trigger in plan.triggers_by_type.get(event["type"], ()):
            spec = trigger.spec
            if (
                (spec.source is None or spec.source == event["source"])
                and (spec.subject is None or spec.subject == event.get("subject"))
                and (trigger.filter is None or trigger.filter.holds(event))
            ):
                matches.setdefault(_key(trigger, event, origin), []).append(trigger.index)
    except ExpressionError as error:
        raise BadEvent(str(error)) from None
    return matches


def _key(trigger: EventTrigger, event: JsonObject, origin: Origin | None) -> str:
    if trigger.correlate:
        key = trigger.correlate(event)
        if key is None or key == "":
            raise BadEvent(f"no key: `{trigger.correlate.source}` gave nothing")
    elif not (key := event.get("subject")):
        if not (origin and origin.key):
            raise BadEvent("no key: the event has no subject, and its record has no key")
        try:
            key = origin.key.decode()
        except UnicodeDecodeError:
            raise BadEvent("no key: the event has no subject, and its record's key is not UTF-8") from None
    if not isinstance(key, str):
        if isinstance(key, bool) or not isinstance(key, int | float | Decimal):
            raise BadEvent(f"a key must be text or a number, not {values.as_text(key)[:80]}")
        key = values.canonical(key).decode()
    if len(key) > limits.KEY_CHARS:
        raise BadEvent(f"the key is longer than {limits.KEY_CHARS:,} characters")
    return key
