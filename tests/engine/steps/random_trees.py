"""Random trees of steps that load."""

from itertools import count

from quorumbus.definition import DefinitionError

from tests.engine.support import plans_of

KINDS = ("action", "block", "parallel", "if", "match", "try", "fail", "select", "vote", "join")
DECORATORS = ("when", "forEach", "loop", "on-error", "timeout", "wait", "retry", "semaphore", "mutex")
DECORATORS += ("delay", "signal", "publish")
WORK = {
    "quick": {"takes": "0s", "output": 1},
    "plain": {"output": 1},
    "slow": {"takes": "2s", "output": 2},
    "flaky": [{"error": "busy"}, {"output": 1}, {"error": "busy"}, {"output": 2}],
    "refusing": {"reject": "no"},
    "stuck": {"hangs": True},
}
ACTIONS = ("quick", "plain", "plain", "slow", "slow", "flaky", "flaky", "refusing", "stuck")


def random_plans(random, timeout, kinds=KINDS, decorators=DECORATORS, actions=ACTIONS):
    """None if the tree is refused, as one that waits for itself is."""
    steps = _Grower(random, kinds, decorators, actions).grow()
    try:
        return plans_of({"example": {"timeout": timeout, "steps": steps}})
    except DefinitionError:
        return None


class _Grower:
    def __init__(self, random, kinds, decorators, actions):
        self.random, self.kinds, self.decorators, self.actions = random, kinds, decorators, actions
        self.numbers, self.names = count(), []

    def grow(self):
        return self.steps(3)

    def steps(self, depth, least=1):
        return [
            self.step(depth - 1) for _ in range(self.random.randint(least, max(least, min(3, depth + 1))))
        ]

    def step(self, depth):
        kind = self.random.choice(self.kinds) if depth > 0 else "action"
        step = self.kind(kind, depth)
        for name in self.random.sample(self.decorators, self.random.choice((0, 0, 1, 1, 2, 3))):
            if not (name in ("mutex", "semaphore") and step.keys() & {"mutex", "semaphore"}):
                step[name] = self.decorator(name, depth)
        if self.random.random() < 0.8:
            step["step"] = f"s{next(self.numbers)}"
            self.names.append(step["step"])
        return step

    def kind(self, kind, depth):
        pick = self.random.choice
        match kind:
            case "block" | "parallel":
                return {kind: self.steps(depth)}
            case "if":
                return {"if": pick(("true", "false")), "then": self.steps(depth), "else": self.steps(depth)}
            case "match":
                return {"match": pick((1, 2)), "cases": [{"pattern": 1, "steps": self.steps(depth)}]}
            case "try":
                parts = pick((("catch",), ("finally",), ("catch", "finally")))
                return {part: self.steps(depth) for part in ("try", *parts)}
            case "fail":
                return {"fail": "on purpose"}
            case "select":
                branches = self.random.sample(
                    [{"subscribe": "c"}, {"wait": "go"}, {"after": "2s"}], pick((1, 2))
                )
                return {"select": [branch | {"steps": self.steps(depth)} for branch in branches]}
            case "vote":
                first = len(self.names)
                branches = self.steps(depth, least=2)
                members = self.names[first:]
                for _ in range(pick((1, 1, 2)) if members else 0):
                    branches.append(self.join(members) | pick(({}, {}, {"delay": "2s"}, {"loop": 2})))
                return {"parallel": self.random.sample(branches, len(branches))}
            case "join" if self.names:
                return self.join(self.names)
        return {"action": pick(self.actions), "data": "${each.index:-}"}

    def join(self, names):
        pick = self.random.choice
        members = self.random.sample(names, self.random.randint(1, min(4, len(names))))
        if self.random.random() < 0.3 or "join" not in self.kinds:
            return {"barrier": {"await": members}}
        quorum = {"of": members, "required": pick((1, 1, len(members)))}
        return {
            "quorum": quorum | pick(({}, {"agreeOn": "."})) | {"onThresholdReached": pick(("CANCEL", "KEEP"))}
        }

    def decorator(self, name, depth):
        pick = self.random.choice
        if name == "on-error":
            return self.steps(min(depth, 1))
        return pick(
            {
                "when": ("true", "false"),
                "forEach": ({"in": [1, 2]}, {"in": [1, 2, 3], "parallel": True}, {"in": []}),
                "loop": (2, 3),
                "timeout": ("1s", "2s", "5s"),
                "wait": ("go",),
                "retry": (2,),
                "semaphore": ({"name": "s", "permits": 2},),
                "mutex": ("m", "n"),
                "delay": ("1s", "2s"),
                "signal": ("go",),
                "publish": ({"channel": "c"},),
            }[name]
        )
