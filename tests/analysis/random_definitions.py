"""Seeded definitions that mix every kind of trigger, guard, target and step."""

from random import Random

CONDITIONS = [".amount > 5", ".ready", '.kind == "a"', "false", ".errors.b0"]
DURATIONS = ["50ms", "3s", "10m", "2d"]


def random_definition(seed):
    """It may call a definition named child1."""
    random = Random(seed)

    def maybe(chance, **keys):
        return keys if random.random() < chance else {}

    def threshold():
        return {"onThresholdReached": random.choice(["KEEP", "CANCEL"])}

    def steps():
        branches = [
            {"step": "x", "action": "c"} | maybe(0.3, mutex="m") | maybe(0.3, signal="go"),
            {"step": "y", "action": "d"}
            | maybe(0.3, mutex="m")
            | maybe(0.3, wait="go")
            | maybe(0.3, when="${params.n} > 1")
            | maybe(0.3, timeout=random.choice(DURATIONS)),
            random.choice(
                [{"quorum": {"of": ["x", "y"], "required": 1} | threshold()}, {"barrier": {"await": ["x"]}}]
            ),
        ]
        others = [
            {"action": "e", "data": {"from": "${params.missing}"}}
            | maybe(0.4, delay="5s")
            | maybe(0.3, retry=2),
            {"if": ".ready", "then": [{"action": "c"}], "else": [{"fail": "not ready"}]},
            {
                "match": "${params.kind}",
                "cases": [{"pattern": "a", "steps": [{"action": "c"}]}, {"default": [{"action": "d"}]}],
            },
            {
                "select": [
                    {"wait": "go", "steps": [{"action": "c"}]},
                    {"after": "1m", "steps": [{"action": "e"}]},
                ]
            },
            {"try": [{"action": "c"}], "catch": [{"action": "d"}]},
            {"action": "c", "forEach": {"in": "${params.list}", "parallel": random.random() < 0.5}},
            {"action": "d", "loop": {"until": ".enough"}},
        ]
        return [{"parallel": branches}] * (random.random() < 0.5) + random.sample(
            others, random.randint(1, 2)
        )

    def trigger():
        event = {"type": random.choice(["e1", "e2"])} | maybe(
            0.2, filter=random.choice([".data.x", ".data.y"])
        )
        return random.choice(
            [{"cloudEvent": event}] * 5
            + [{"scopeActivated": {}}] * 4
            + [{"contextChange": {"filter": random.choice(CONDITIONS)}}, {"schedule": {"at": ".due"}}]
        )

    def target():
        vote = {"title": "OK?"} | maybe(0.5, quorum={"instances": 3, "required": 2} | threshold())
        vote |= (
            maybe(0.4, expiresIn="1h")
            | maybe(0.3, candidateUsers=".voters")
            | maybe(0.2, candidateGroups=["ops"])
        )
        fan_out = {"in": ".list", "atLeast": random.choice([1, "60%"])} | threshold()
        return random.choice(
            [{"capability": "c"} | maybe(0.2, succeedWhen=".ok") | maybe(0.2, retry=2)] * 6
            + [{"humanTask": vote}, {"subCase": {"name": "child1"}}, {"steps": steps()}]
            + [{"capability": "d", "forEach": fan_out}]
        )

    if random.random() < 0.1:
        return {"steps": steps()} | maybe(0.4, timeout="1h")
    bindings = []
    for number in range(random.randint(2, 5)):
        binding = {"name": f"b{number}", "on": trigger()} | target()
        binding |= maybe(0.2, when=random.choice(CONDITIONS)) | maybe(0.2, timeout=random.choice(DURATIONS))
        if number and random.random() < 0.6:
            members = random.sample([b["name"] for b in bindings], random.randint(1, min(number, 3)))
            binding["requires"] = {"bindings": members, "atLeast": random.randint(1, len(members))}
            binding["requires"] |= threshold() | maybe(0.15, timeout="1m") | maybe(0.1, agreeOn=".v")
        bindings.append(binding)
    if random.random() < 0.3:
        either = {"bindings": [binding["name"] for binding in bindings[-2:]], "atLeast": 1} | threshold()
        bindings.append({"name": "gate", "capability": "c", "on": trigger(), "requires": either})
    if random.random() < 0.25:
        bindings.append(
            {"name": "cut-off", "capability": "deadline-enforcer", "on": {"schedule": {"cron": "0 17 * * *"}}}
        )
    if random.random() < 0.15:
        bindings.append({"name": "poll", "capability": "p", "on": {"schedule": {"every": "6h"}}})
    compound = {
        "name": "pair",
        "scopedBindings": ["b0", "b1"],
        "completionSemantics": random.choice(["all", 1]),
    }
    compound |= threshold() | maybe(0.3, entryCondition=".ready") | maybe(0.2, exitCondition=".done")
    return (
        {"bindings": bindings}
        | maybe(0.2, compounds=[compound])
        | maybe(0.2, timeout=random.choice(["1h", "40d"]))
        | maybe(0.15, completion={"doneWhen": ".done"})
        | maybe(0.15, actionGates=[{"actionType": "pay"} | maybe(0.5, expiresIn="2h")])
        | maybe(0.1, planningStrategy="sequential")
        | maybe(0.1 * any("cloudEvent" in b["on"] for b in bindings), correlate=".data.id")
    )
