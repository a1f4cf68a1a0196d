"""Each binding by itself: its trigger, its target, and the keys that fit that target."""

from collections.abc import Iterator
from zoneinfo import available_timezones

from quorumbus import limits
from quorumbus.definition.binding_model import DEADLINE_ENFORCER, Binding, OnEvent, Schedule
from quorumbus.definition.model import Spec
from quorumbus.definition.problems import KeyPath, Problem
from quorumbus.definition.schedules import next_tick, time_zone
from quorumbus.definition.structure import given
from quorumbus.definition.validation.common import above_zero, at_most_one, entries, exactly_one, no_effect

_TARGETS = ("capability", "steps", "sub_case", "human_task")
_OF_WORK = ("retry", "outcome_policy", "input_projection_override")
_OF_GROUPS = ("total_in_group", "required_count", "on_threshold_reached")


def check(spec: Spec) -> Iterator[Problem]:
    for path, binding in entries(("spec", "bindings"), spec.bindings):
        yield from _trigger(path, binding)
        yield from _target(path, binding)
        yield from above_zero(path, binding, "timeout")
        yield from at_most_one(path, binding, "retry", "outcome_policy")
        if child := binding.sub_case:
            place = (*path, "subCase")
            if not child.wait_for_completion:
                yield from no_effect(place, child, "with `waitForCompletion: false`", "output_mapping")
            if child.group_id is None:
                yield from no_effect(place, child, "outside a group", *_OF_GROUPS, fix="add `groupId`")
        needed = binding.for_each and binding.for_each.at_least
        if isinstance(needed, int) and needed > limits.FAN_OUT:
            cause = f"`atLeast` is over the limit of {limits.FAN_OUT:,} runs"
            yield Problem((*path, "forEach", "atLeast"), cause, "lower it")


def check_event(path: KeyPath, event: OnEvent) -> Iterator[Problem]:
    for key in given(event, "type", "source", "subject"):
        if (text := getattr(event, key)) != text.strip():
            yield Problem((*path, key), f"the {key} {text!r} has a space at one end", "remove the space")
    if event.type.startswith("quorumbus."):
        cause = f"`{event.type}` can never arrive, as `quorumbus.*` types are refused on business topics"
        yield Problem((*path, "type"), cause, "use a type of your own")


def _trigger(path: KeyPath, binding: Binding) -> Iterator[Problem]:
    on, place = binding.on, (*path, "on")
    kinds = ("cloud_event", "scope_activated", "context_change", "schedule")
    yield from exactly_one(place, on, f"the trigger of `{binding.name}`", *kinds)
    if event := on.cloud_event:
        yield from check_event((*place, "cloudEvent"), event)
        if (event.as_ or event.type) == "errors":
            cause = "the context keeps failures under `errors`"
            yield Problem((*place, "cloudEvent", "as"), cause, "choose another key with `as`")
    if on.schedule:
        yield from _schedule((*place, "schedule"), on.schedule)
    if binding.repeatable and on.scope_activated:
        why = "with `scopeActivated`, which fires once"
        yield from no_effect(path, binding, why, "repeatable", fix="remove it, or use another trigger")


def _schedule(path: KeyPath, schedule: Schedule) -> Iterator[Problem]:
    yield from exactly_one(path, schedule, "the schedule", "cron", "every", "at")
    yield from above_zero(path, schedule, "every")
    if schedule.cron is None:
        yield from no_effect(path, schedule, "without `cron`", "timezone")
        return
    try:
        time_zone(schedule.timezone)
    except ValueError as error:
        yield Problem((*path, "timezone"), str(error), _zone_fix(str(schedule.timezone)))
    try:
        if next_tick(schedule.cron, None, 0) is None:
            yield Problem((*path, "cron"), f"`{schedule.cron}` never fires", "check its day and month")
    except ValueError as error:
        fix = "write minute, hour, day, month and weekday, with seconds first if you need them"
        yield Problem((*path, "cron"), str(error), fix)
        return
    fields = schedule.cron.split()
    if len(fields) == 6 and fields[3] == "?" and fields[5][0].isdecimal():
        # `?` marks a Quartz expression, and Quartz counts Sunday as 1 where cron counts Monday.
        cause = f"the weekday `{fields[5]}` is ambiguous, as Quartz and cron number the days differently"
        yield Problem((*path, "cron"), cause, "name the days, as in MON-FRI")


def _zone_fix(name: str) -> str:
    city = name.lower().replace(" ", "_").rpartition("/")[2]
    likely = sorted(zone for zone in available_timezones() if zone.lower().rpartition("/")[2] == city)
    return f"did you mean `{likely[0]}`?" if likely else "use an IANA name, such as Europe/London"


def _target(path: KeyPath, binding: Binding) -> Iterator[Problem]:
    if binding.on.cloud_event is None or given(binding, *_TARGETS):
        yield from exactly_one(path, binding, f"the binding `{binding.name}`, with no target,", *_TARGETS)
    if binding.capability == DEADLINE_ENFORCER:
        why = f"on `{DEADLINE_ENFORCER}`, which takes no time and gives no output"
        yield from no_effect(path, binding, why, *_OF_WORK, "timeout", "for_each", "succeed_when")
    elif not given(binding, *_TARGETS):
        why = "on a binding with no target, which completes as it starts"
        yield from no_effect(path, binding, why, *_OF_WORK, "timeout", "for_each")
    else:
        if not given(binding, "capability", "steps"):
            yield from no_effect(path, binding, "without `capability` or `steps`", *_OF_WORK)
        return
    if binding.conflict_resolver_strategy != "LAST_WRITER_WINS":
        yield from no_effect(path, binding, "where no output is merged", "conflict_resolver_strategy")
