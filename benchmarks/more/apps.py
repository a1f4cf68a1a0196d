"""Definitions that each lean on one feature or size. A case starts on an event named as its definition."""

from typing import Any

from quorumbus import App, Permanent, Task
from quorumbus.definition import Definition

SIZES = {
    "bindings": 200,
    "fan-out": 1000,
    "cascade": 200,
    "steps": 500,
    "loop": 1000,
    "branches": 1000,
    "events": 500,
}
"""The smaller of each pair."""
AT_START: dict[str, Any] = {"scopeActivated": {}}


def define(name: str, first: dict[str, Any], *rest: dict[str, Any], **spec: Any) -> Definition:
    opening = {"name": "first", "on": {"cloudEvent": {"type": name, "as": "order"}}} | first
    return Definition.model_validate({"name": name, "spec": {"bindings": [opening, *rest], **spec}})


def call(name: str, capability: str = "quick", **keys: Any) -> dict[str, Any]:
    return {"name": name, "capability": capability, "on": AT_START} | keys


def two_of_three(
    name: str, capability: str = "quick", each: dict[str, Any] | None = None, **spec: Any
) -> Definition:
    members = [call(member, capability, **each or {}) for member in "abc"]
    gate = call("gate", capability, requires={"bindings": list("abc"), "atLeast": 2}, **each or {})
    return define(name, {}, *members, gate, **spec)


def sized(kind: str, size: int) -> Definition:
    name, numbers = f"{kind}-{size}", range(size)
    if kind == "bindings":
        gate = call("gate", requires={"bindings": [f"b{n}" for n in numbers]})
        return define(name, {}, *(call(f"b{n}", "own-key") for n in numbers), gate)
    if kind == "cascade":
        chain = (call(f"b{n + 1}", requires={"bindings": [f"b{n}"]}) for n in numbers)
        return define(name, {}, call("b0", "fail"), *chain, completion={"doneWhen": f".errors.b{size}"})
    if kind == "events":
        count = call("count", "own-key", on={"cloudEvent": f"{name}.line"}, repeatable=True)
        return define(name, {}, count, completion={"doneWhen": f".count == {size}"})
    targets: dict[str, dict[str, Any]] = {
        "fan-out": {"capability": "quick", "forEach": {"in": f"[range({size})]"}},
        "steps": {"steps": [{"step": f"s{n}", "action": "quick"} for n in numbers]},
        "loop": {"steps": [{"step": "again", "action": "quick", "loop": size}]},
        "branches": {"steps": [{"parallel": [{"step": f"s{n}", "action": "quick"} for n in numbers]}]},
    }
    return define(name, targets[kind])


JQ = {
    "when": '.order.quantity > 0 and (.order.currency | test("^[A-Z]{3}$"))',
    "inputProjectionOverride": "{sum: (.order.quantity * .order.price), side: (.order.side | ascii_upcase)}",
    "succeedWhen": ".ok == true",
}
JOINED = [
    *({"step": name, "action": "quick"} for name in "abc"),
    {"quorum": {"required": 2, "of": list("abc")}},
]
CHILD = {"name": "child", "groupId": "children", "requiredCount": 2}
features = App(
    two_of_three("plain"),
    two_of_three("jq", each=JQ),
    two_of_three("large", "read-input"),
    two_of_three("threads", "threaded"),
    two_of_three("remote", "far", capabilities=[{"name": "far", "remote": True}]),
    define("sub-cases", {}, *({"name": name, "on": AT_START, "subCase": CHILD} for name in "abc")),
    define("child", {"capability": "quick", "on": AT_START}),
    define("votes", {"humanTask": {"quorum": {"instances": 3, "required": 2}}}),
    define("steps", {"steps": [{"parallel": JOINED}, {"action": "quick", "data": "${params.order}"}]}),
)
growth = App(*(sized(kind, size * factor) for kind, size in SIZES.items() for factor in (1, 10)))


async def quick(task: Task) -> dict[str, object]:
    return {"ok": True}


async def own_key(task: Task) -> dict[str, object]:
    return {task.name: task.run}


async def read_input(task: Task) -> dict[str, object]:
    return {"lines": len(task.input["order"]["lines"])}


async def fail(task: Task) -> None:
    raise Permanent("on purpose")


def threaded(task: Task) -> dict[str, object]:
    return {"ok": True}


for app in features, growth:
    for handler in quick, own_key, read_input, fail, threaded:
        app.capability(handler.__name__.replace("_", "-"))(handler)
features.capability("far")(quick)
