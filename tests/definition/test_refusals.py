"""Each mistake gives exactly one problem, on its own line of the file."""

import pytest

GO = "on: {cloudEvent: go}"
WORK = f"{GO}, capability: c"
ENFORCER = f"{GO}, capability: deadline-enforcer"
BINDINGS = f"""bindings:
- {{name: a, {WORK}}}
- {{name: b, {WORK}}}
- {{name: again, {WORK}, repeatable: true}}
"""
GROUP = f"{GO}, subCase: {{name: case, groupId: g"
VOTE = f"{GO}, humanTask: {{title: t"

IN_A_BINDING = [
    ("capability: c", "`on` is missing from `bindings[3]`"),
    ("capability: c, on: scopeActivated", "`on` must be a map, not 'scopeActivated'; its keys are"),
    ("capability: c, on: {}", "the trigger of `x` is incomplete"),
    (f"{WORK}, succeedWhen: .hit = false", "always holds; compare with `==`"),
    (f"{WORK}, when: '.legs[0].\"a|b\"=1 and .c == 2'", "always holds"),
    ("on: {cloudEvent: {type: go, filter: .data.live = true}}", "always holds"),
    (f"{WORK}, when: .check-kyc.ok", 'as in `."check-kyc"`'),
    (f"{WORK}, when: .a == 'x'", "double quotes"),
    (f"{WORK}, when: .a && .b", "jq writes `and`"),
    (f"{WORK}, when: '${{params.a}}'", "only steps have"),
    ("capability: c, on: {schedule: {at: '2027-01-05T10:00:00Z'}}", "a fixed time is a jq string"),
    ("on: {cloudEvent: go, contextChange: {}}", "`cloudEvent` and `contextChange` exclude each other"),
    ("on: {cloudEvent: quorumbus.vote}", "can never arrive"),
    ("on: {cloudEvent: {type: go, as: errors}}", "keeps failures under `errors`"),
    ("on: {cloudEvent: {typ: go}}", "did you mean `type`?"),
    ("on: {cloudEvent: go, filter: .a}", "belongs under `cloudEvent` or `contextChange`"),
    ("on: {scopeActivated: {}}", "with no target"),
    ("capability: c, on: {scopeActivated: {}}, repeatable: true", "fires once"),
    ("capability: c, on: {schedule: {}}", "add `cron`, `every` or `at`"),
    ("capability: c, on: {schedule: {every: 1s, at: .t}}", "exclude each other"),
    ("capability: c, on: {schedule: {every: 0s}}", "`every` is zero"),
    ("capability: c, on: {schedule: {every: 1s, timezone: UTC}}", "no effect without `cron`"),
    ("capability: c, on: {schedule: {cron: '0 25 * * *'}}", "bad hour"),
    ("capability: c, on: {schedule: {cron: '0 0 */30 2 MON#5'}}", "never fires"),
    ("capability: c, on: {schedule: {cron: '0 0 17 ? * 2-6'}}", "name the days"),
    ("capability: c, on: {schedule: {cron: '* * * * *', timezone: new york}}", "`America/New_York`?"),
    (
        "capability: c, on: {schedule: {every: 1s}}, repeatable: true, participation: participant",
        "always a companion",
    ),
    (f"{WORK}, humanTask: {{title: t}}", "`capability` and `humanTask` exclude each other"),
    (f"{WORK}, succeed_when: .ok", "did you mean `succeedWhen`?"),
    (f"{WORK}, when: '.a =='", "is not valid jq"),
    (f"{WORK}, when: '.a) | (.b'", "is not valid jq"),
    (f"{WORK}, requires: ", "`requires` has no value"),
    (f"{WORK}, atLeast: 1", "it belongs under `requires` or `forEach`"),
    (f"{WORK}, requires: {{bindings: [a], when: .a}}", "one level further out"),
    (f"{WORK}, requires: {{bindings: a}}", "must be a list, not 'a'; put it in [brackets]"),
    (f"{WORK}, requires: {{bindings: []}}", "`bindings` is empty"),
    (f"{WORK}, requires: {{bindings: [a, a]}}", "`a` appears twice"),
    (f"{WORK}, requires: {{bindings: [x]}}", "requires itself"),
    (f"{WORK}, requires: {{bindings: [again]}}", "no quorum may name it"),
    (f"{WORK}, requires: {{bindings: [a], atLeast: 0}}", "make it at least 1"),
    (f"{WORK}, requires: {{bindings: [a], atLeast: '1'}}", "remove the quotes"),
    (f"{WORK}, requires: {{bindings: [a, b], atLeast: 3}}", "make it at most 2"),
    (f"{WORK}, requires: {{bindings: [a], mandatory: [b]}}", "`b`, which is no member"),
    (f"{WORK}, requires: {{bindings: [a], onThresholdReached: stop}}", "must be `KEEP` or `CANCEL`"),
    (f"{WORK}, retry: '2'", "must be a whole number or a map, not '2'; remove the quotes"),
    ("on: {cloudEvent: 'go '}", "has a space at one end"),
    (f"{WORK}, retry: 0", "`retry` is 0"),
    (f"{WORK}, retry: 2, outcomePolicy: {{}}", "exclude each other"),
    (f"{WORK}, timeout: PT0S", "`timeout` is zero"),
    (f"{WORK}, forEach: {{in: .a, atLeast: 120%}}", "a whole number or a share such as 60%"),
    (f"{WORK}, forEach: {{in: .a, atLeast: 100001}}", "over the limit"),
    (f"{GO}, timeout: 1s", "no effect on a binding with no target"),
    (f"{GO}, conflictResolverStrategy: fail", "no output is merged"),
    (f"{ENFORCER}, retry: 2", "`retry` has no effect on `deadline-enforcer`"),
    (f"{ENFORCER}, succeedWhen: .a", "`succeedWhen` has no effect"),
    (f"{GO}, subCase: {{name: case}}, retry: 2", "without `capability` or `steps`"),
    (f"{GO}, subCase: {{name: case, requiredCount: 1}}", "add `groupId`"),
    (f"{GO}, subCase: {{name: case, waitForCompletion: false, outputMapping: .a}}", "`outputMapping` has no"),
    (f"{GROUP}, totalInGroup: 2}}", "`totalInGroup` is 2, but the group `g` has 1"),
    (f"{GROUP}, requiredCount: 2}}", "`requiredCount` is 2"),
    (f"{GROUP}}}, requires: {{bindings: [g]}}", "cycle: x -> g -> x"),
    (f"{GO}, subCase: {{name: case, groupId: a}}", "the name `a` appears twice"),
    (f"{VOTE}, titleExpression: .t}}", "exclude each other"),
    (f"{VOTE}, candidateUsers: []}}", "remove it to let anyone"),
    (f"{VOTE}, candidateUsers: [u1, 2]}}", "`candidateUsers[1]` must be text, not 2; put it in quotes"),
    (f"{VOTE}, candidateUsers: [maker], excludeUsers: [maker]}}", "leaves 0 who may vote"),
    (f"{VOTE}, candidateUsers: [u1, u1], quorum: {{instances: 2, required: 2}}}}", "2 must approve"),
    (f"{VOTE}, quorum: {{instances: 2, required: 3}}}}", "`required` is 3"),
    (f"{VOTE}, outcomes: [later], quorum: {{instances: 2, required: 1}}}}", "only `approve` counts"),
]

GOAL = "goals: [{name: paid, kind: success, condition: .paid}]"
GATE = "actionGates: [{actionType: pay"
POLICY = "executionPolicy: {timeoutMs: 5}"
BESIDE_BINDINGS = [
    ("version: '1'", "needs the full form"),
    ("retention: 0s", "`retention` is zero"),
    ("vars: {a: 1}", "no effect without steps"),
    ("cancelOn: {type: stop, as: why}", "`as` has no effect"),
    ("milestones: [{name: a, condition: .a}]", "the name `a` appears twice"),
    ("milestones: [{name: m, condition: .a, completionCriteria: .b}]", "two spellings"),
    (
        f"- {{name: x, {GO}, requires: {{bindings: [m]}}}}\nmilestones: [{{name: m, condition: .a}}]",
        "milestone",
    ),
    (f"- {{name: a/b, {GO}}}", "'a/b' is not a valid name"),
    (
        f"- {{name: x, {GROUP}, requiredCount: 2}}}}\n- {{name: y, {GROUP}, requiredCount: 1}}}}",
        "differ on `requiredCount`",
    ),
    ("compounds: [{name: p, scopedBindings: [a, agian]}]", "did you mean `again`?"),
    ("compounds: [{name: p, scopedBindings: [a]}, {name: q, scopedBindings: [p]}]", "holds only bindings"),
    ("compounds: [{name: p, scopedBindings: [a]}, {name: q, scopedBindings: [a]}]", "already in"),
    ("compounds: [{name: p, scopedBindings: {a: companion}}]", "only companions"),
    ("compounds: [{name: p, scopedBindings: {a: member}}]", "must be `PARTICIPANT` or `COMPANION`"),
    ("compounds: [{name: p, scopedBindings: {again: participant}}]", "no quorum may name it"),
    ("compounds: [{name: p, scopedBindings: [a, again], completionSemantics: '2'}]", "only 1 member"),
    ("compounds: [{name: p, scopedBindings: [a], completionSemantics: mofn}]", "add `mofnRequired`"),
    ("compounds: [{name: p, scopedBindings: [a], completionSemantics: any}]", "`mofn` or a whole number"),
    ("compounds: [{name: p, scopedBindings: [a], mofnRequired: 1}]", "set `completionSemantics: mofn`"),
    (
        f"- {{name: x, {GO}, requires: {{bindings: [p]}}}}\ncompounds: [{{name: p, scopedBindings: [x]}}]",
        "cycle: x -> p -> x",
    ),
    (GOAL, "`completion` does not name it"),
    ("completion: {}", "`completion` is empty"),
    (f"completion: {{success: {{anyOf: [paid, {{allOf: [pad]}}]}}}}\n{GOAL}", "did you mean `paid`?"),
    (f"completion: {{failure: {{anyOf: [paid]}}}}\n{GOAL}", "is a success goal"),
    (f"completion: {{success: {{anyOf: [paid], allOf: [paid]}}}}\n{GOAL}", "exclude each other"),
    ("quorum: {instances: 1, required: 1}", "without `actionGates`"),
    (f"{GATE}}}, {{actionType: pay}}]", "the gate for `pay` appears twice"),
    (f"{GATE}, autoApprove: {{}}}}]", "`autoApprove` is empty"),
    (f"{GATE}, autoApprove: {{amount: {{maximum: 5}}}}}}]", "no value of `amount` can fit"),
    (f"{GATE}, autoApprove: {{amount: {{min: 9, max: 5}}}}}}]", "no value of `amount` can fit"),
    (f"{GATE}, candidateUsers: [u1]}}]\nquorum: {{instances: 2, required: 2}}", "2 must approve"),
    ("capabilities: [{name: c}, {name: c}]", "appears twice"),
    ("capabilities: [{name: c d, remote: true}]", "Kafka topic"),
    ("capabilities: [{name: deadline-enforcer, remote: true}]", "`remote` has no effect"),
    (f"workers: [{{name: w, capabilities: [d], {POLICY}}}]", "nothing declares or calls `d`"),
    (f"workers: [{{name: w, capabilities: [c], {POLICY}}}]\ncapabilities: [{{name: c, timeout: 1s}}]", "own"),
]

X = "action: x"
IN_A_STEP = [
    ("{step: s}", "a step with no kind"),
    (f"{{name: s, {X}}}", "a step is named with `step:`"),
    (f"{{{X}, onError: []}}", "did you mean `on-error`?"),
    (f"{{{X}, block: []}}", "exclude each other"),
    (f"{{step: first, {X}}}", "`first` appears twice"),
    (f"{{{X}, then: []}}", "`then` has no effect without `if`"),
    (f"{{{X}, catch: []}}", "`catch` has no effect without `try`"),
    ("{block: [], data: 1}", "`data` has no effect without `action`"),
    ("{if: true}", "no branch"),
    ("{match: 1}", "no `cases`"),
    ("{match: 1, cases: [{default: []}, {pattern: 1, steps: []}]}", "move `default` to the end"),
    ("{match: 1, cases: [{steps: []}]}", "no `pattern` or `guard`"),
    ("{select: [{wait: go, after: 1s}]}", "exclude each other"),
    ("{select: [{subscribe: prises}]}", "no step publishes to `prises`; did you mean `prices`?"),
    ("{action: deadline-enforcer}", "is for bindings"),
    (f"{{{X}, wait: 5s}}", "use `delay`"),
    (f"{{{X}, loop: {{}}}}", "`loop` has no end"),
    (f"{{{X}, forEach: {{in: .items}}}}", "can never be a list"),
    (f"{{{X}, forEach: {{in: [1], as: index}}}}", "already means something else"),
    (f"{{{X}, mutex: m, semaphore: s}}", "exclude each other"),
    (f"{{mutex: m, block: [{{{X}, mutex: m}}]}}", "hold every permit"),
    (f"{{block: [{{{X}, mutex: m}}, {{{X}, semaphore: {{name: m, permits: 2}}}}]}}", "2 `permits` here"),
    ("{fail: '${result.frist.a:-0}'}", "did you mean `first`?"),
    ("{fail: '${var.limt}'}", "did you mean `limit`?"),
    ("{fail: '${var.limit.deep}'}", "is not in `vars`"),
    ("{fail: '${env.HOME}'}", "is not a variable"),
    ("{fail: '${params.a'}", "never closed"),
    ("{fail: '${error.message}'}", "inside a `catch`"),
    ("{fail: '${signal.a}'}", "with `wait`"),
    ("{fail: '${each.itme}', forEach: {in: [1]}}", "did you mean `item`?"),
    (f"{{{X}, when: '${{each.item}}', forEach: {{in: [1]}}}}", "inside a `forEach`"),
    (f"{{{X}, when: '${{params.a}} =='}}", "`${params.a} ==` is not valid jq"),
    ("{barrier: {await: [frist]}}", "did you mean `first`?"),
    ("{quorum: {of: [first], required: 2}}", "`required` is 2"),
    ("{quorum: {of: [first], mandatory: [last]}}", "which is no member"),
    ("{step: s, barrier: {await: [s]}}", "waits for itself"),
    ("{step: s, block: [{barrier: {await: [s]}}]}", "`s`, a step around it"),
    (f"{{barrier: {{await: [s]}}, on-error: [{{step: s, {X}}}]}}", "`s`, a step inside it"),
    ("{parallel: [{quorum: {of: [first, last], required: 1}}]}", "`last`, a later step"),
    (f"{{try: [{{barrier: {{await: [s]}}}}], finally: [{{step: s, {X}}}]}}", "`s`, a later step"),
    (
        "{parallel: [{step: p, barrier: {await: [q]}}, {block: [{quorum: {of: [p]}}, {step: q, fail: f}]}]}",
        "in a cycle: p -> q -> p",
    ),
]
SCENARIO = """vars: {limit: 1}
steps:
- {step: first, action: x, publish: {channel: prices}}
- %s
- {step: last, action: x}
"""

SOUND_STEPS = [
    "{delay: 1s}",
    "{wait: go, publish: {channel: c, data: '${signal.a}'}}",
    "{step: a.b, action: x, loop: {until: '${result.a.b.done}'}}",
    "{fail: '${var.other:-none} $${kept} ${error.message:-}'}",
    "{fail: f, forEach: {in: '${params.a}', as: n}, on-error: [{fail: '${each.n} ${error.step}'}]}",
    "{try: [{step: s, fail: f}], catch: [{barrier: {await: [s]}}]}",
    "{if: true, then: [{barrier: {await: [s]}}], else: [{step: s, action: x}]}",
    "{select: [{subscribe: silent}], timeout: 1s}",
    "{select: [{subscribe: prices, steps: [{fail: '${channel.a}'}]}, {after: 1s}]}",
    "{select: [{wait: go, steps: [{fail: '${signal}'}]}]}",
    "{semaphore: {name: s, permits: 2}, block: [{action: x, semaphore: s}]}",
    "{match: 1, cases: [{pattern: null, steps: []}, {guard: '${match.value} > 0', steps: []}]}",
]


@pytest.mark.parametrize(("keys", "expected"), IN_A_BINDING)
def test_in_a_binding(refusal, keys, expected):
    [line] = refusal(f"{BINDINGS}- {{name: x, {keys}}}\n")
    assert line.startswith("case.yaml:5: ")
    assert expected in line


@pytest.mark.parametrize(("text", "expected"), BESIDE_BINDINGS)
def test_beside_bindings(refusal, text, expected):
    [line] = refusal(BINDINGS + text)
    assert line.startswith("case.yaml:6: " if "name: y" in text else "case.yaml:5: ")
    assert expected in line


@pytest.mark.parametrize(("step", "expected"), IN_A_STEP)
def test_in_a_step(refusal, step, expected):
    [line] = refusal(SCENARIO % step)
    assert line.startswith("case.yaml:4: ")
    assert expected in line


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"bindings: [{{name: a, {GO}}}]", "cannot stand beside top-level `steps`"),
        ("correlate: .id", "without a `cloudEvent` trigger"),
        ("planningStrategy: sequential", "no effect on steps"),
        ("capabilities: [{name: x, inputSchema: .a}]", "only steps call"),
    ],
)
def test_beside_steps(refusal, text, expected):
    [line] = refusal(f"steps: [{{{X}}}]\n{text}")
    assert line.startswith("case.yaml:2: ")
    assert expected in line


@pytest.mark.parametrize("step", SOUND_STEPS)
def test_steps_near_a_mistake_load(loaded, step):
    assert len(loaded(SCENARIO % step).spec.steps) == 3


@pytest.mark.parametrize(
    "test", [".a != 1", ".a >= 1 and .b <= 2", '.a == "x = y"', ".a = 1 | .b", ".a # =1"]
)
def test_a_test_that_only_looks_like_an_assignment_loads(loaded, test):
    assert loaded(f"bindings: [{{name: a, {GO}, when: '{test}'}}]").spec.bindings[0].when == test


@pytest.mark.parametrize(
    "broken",
    [
        "capability: c",
        "on: go",
        f"{WORK}, requires: {{bindings: []}}",
        "on: {scopeActivated: {}}, humanTask: {types: [[]]}",
    ],
)
def test_a_broken_binding_hides_no_mistake_in_another(refusal, broken):
    other = f"- {{name: y, {WORK}, requires: {{bindings: [x, nobody]}}}}"
    first, second = refusal(f"{BINDINGS}- {{name: x, {broken}}}\n{other}")
    assert first.startswith("case.yaml:5: ")
    assert second.startswith("case.yaml:6: ")
    assert "`nobody`" in second


def test_a_bare_reference_in_braces_is_told_to_take_quotes(refusal):
    [line] = refusal("- action: a\n  data: {x: ${params.x}}\n")
    assert "quote a reference" in line
