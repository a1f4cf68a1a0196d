import pytest
from quorumbus import limits
from quorumbus.definition import Definition, DefinitionError, Spec, Step, load, to_yaml

BARE = "bindings: [{name: a, on: {cloudEvent: go}}]\n"
STEPS = [Step(action="x")]


def test_the_three_forms(loaded):
    bare = loaded(BARE + "description: d", "trade.v2.yaml")
    assert (bare.name, bare.description) == ("trade.v2", "d")
    assert loaded(f"name: full\nspec:\n  {BARE}") == Definition(name="full", spec=bare.spec)
    assert loaded("- action: x") == Definition(name="case", spec=Spec(steps=STEPS))
    scenario = loaded("{name: s, vars: {v: 1}, timeout: PT1M, steps: [{action: x}]}")
    assert scenario == Definition(name="s", spec=Spec(steps=STEPS, vars={"v": 1}, timeout="1m"))


def test_a_version_keeps_its_digits(loaded):
    definition = loaded(f"name: a\nversion: 1.10\ndsl: 0.1\nspec:\n  {BARE}")
    assert (definition.version, definition.dsl) == ("1.10", "0.1")


def test_sources_keep_their_order_and_folders_skip_dot_entries(write, tmp_path):
    for name in ("b.yml", "a.yaml", ".a.yaml", "..data/a.yaml", "notes.txt"):
        write(BARE, name)
    write('[{"action": "x"}]', "c.json")
    built = Definition(name="z", spec=Spec(steps=STEPS))
    assert [found.name for found in load([built, tmp_path / "b.yml", tmp_path])] == ["z", "b", "a", "c"]


def test_hosting_keys_load_with_one_warning_each(write):
    file = write("""
        name: a
        episodic: {memory: {}}
        spec:
          cbr: {}
          bindings:
            - {name: a, on: {cloudEvent: go}, lifecycleScope: CASE}
            - {name: b, on: {cloudEvent: go}, lifecycleScope: CASE}
    """)
    warnings = []
    assert len(load([file], warn=warnings.append)[0].spec.bindings) == 2
    assert sorted(warning.removeprefix(str(file)).partition(" is ")[0] for warning in warnings) == [
        ":2: warning: `episodic`",
        ":4: warning: `cbr`",
        ":6: warning: `lifecycleScope`",
    ]


def test_one_run_lists_errors_of_spelling_value_and_meaning(refusal):
    assert refusal("""
        bindings:
          - {name: check, capabilty: c, on: {scopeActivated: {}}}
          - {name: slow, capability: c, on: {scopeActivated: {}}, timeout: 30}
          - name: gate
            capability: c
            on: {scopeActivated: {}}
            requires:
              bindings:
                - slow
                - chek
    """) == [
        "case.yaml:2: unknown key `capabilty` in `bindings[0]`; did you mean `capability`?",
        "case.yaml:3: `timeout`: 30 is not a duration; write a unit, as in 250ms, 30s, 1h30m, 7d or PT48H",
        "case.yaml:10: `bindings` names `chek`, which is no binding, compound or group; "
        "did you mean `check`?",
    ]


def test_the_errors_of_all_sources_are_listed(write, tmp_path):
    (tmp_path / "hollow").mkdir()
    built = Definition(name="built", spec=Spec(steps=[Step(action="x", fail="y")]))
    sources = [write("", "a.yaml"), tmp_path / "gone.yaml", tmp_path / "hollow", write(BARE, "b (1).yaml")]
    with pytest.raises(DefinitionError) as caught:
        load([*sources, built, write(BARE, "built.yaml")])
    assert [line.partition(";")[0] for line in str(caught.value).replace(f"{tmp_path}/", "").split("\n")] == [
        "a.yaml:1: the file is empty",
        "gone.yaml: cannot be read: No such file or directory",
        "hollow: this folder holds no definition",
        "b (1).yaml:1: the definition is named after its file, and `b (1)` is not a valid name",
        "definition built: spec.steps[0].fail: `action` and `fail` exclude each other",
        "built.yaml:1: the name `built` is taken by definition built",
    ]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("name: balot", "unknown child definition `balot`; load its file too, or did you mean `ballot`?"),
        ("name: ballot, version: 1.1", "has version `1.10`, not `1.1`"),
        ("name: ballot, version: 1.10, namespace: n", "has no namespace, not `n`"),
    ],
)
def test_a_child_must_be_among_the_loaded(write, wanted, expected):
    child = write(f"name: ballot\nversion: '1.10'\nspec:\n  {BARE}", "child.yaml")
    parent = write(f"bindings:\n- {{name: a, on: {{cloudEvent: go}}, subCase: {{{wanted}}}}}")
    with pytest.raises(DefinitionError) as caught:
        load([parent, child])
    [problem] = caught.value.problems
    assert problem.line == 2
    assert expected in str(problem)


def test_a_message_cannot_steer_the_terminal(refusal):
    assert refusal(BARE + '"\\e[2J\\n": 1')[0].startswith("case.yaml:2: unknown key `\\x1b[2J\\n`")


def test_a_chain_of_10_000_loads_and_its_cycle_is_found(loaded, refusal):
    def chain(last):
        link = "- {{name: b{}, on: {{cloudEvent: go}}, requires: {{bindings: [{}]}}}}\n"
        links = "".join(link.format(n, f"b{n + 1}" if n < 9_999 else last) for n in range(10_000))
        return f"bindings:\n{links}- {{name: end, on: {{cloudEvent: go}}}}"

    assert len(loaded(chain("end")).spec.bindings) == 10_001
    [line] = refusal(chain("b0"))
    assert "b0 -> b1 -> " in line
    assert "(9,985 more) -> b9995" in line


def test_10_000_branches_may_wait_for_each_other(loaded):
    branches = "".join(f"  - {{step: s{n}, barrier: {{await: [s{n + 1}]}}}}\n" for n in range(9_999))
    assert (
        len(loaded(f"- parallel:\n{branches}  - {{step: s9999, action: x}}").spec.steps[0].parallel) == 10_000
    )


def test_steps_nest_up_to_the_limit(loaded, refusal):
    def nested(depth):
        return "[{match: 1, cases: [{default: " * (depth - 1) + "[{action: x}]" + "}]}]" * (depth - 1)

    deepest = loaded(nested(limits.STEP_DEPTH))
    assert Definition.from_json(deepest.to_json()) == loaded(to_yaml(deepest)) == deepest
    for depth in (limits.STEP_DEPTH + 1, 10_000):
        [line] = refusal(nested(depth))
        assert "deeper than the limit" in line
        assert f" {limits.STEP_DEPTH} " in line


@pytest.mark.parametrize("trigger", ["scopeActivated", "contextChange"])
def test_a_trigger_without_settings_needs_no_braces(loaded, trigger):
    text = f"bindings:\n- name: a\n  capability: c\n  on:\n    {trigger}:"
    assert loaded(text) == loaded(text + " {}")


@pytest.mark.parametrize(
    "keys", ['"steps": [{"action": "x"}]', '"name": "n", "spec": {"steps": [{"fail": "f"}]}']
)
def test_a_file_may_name_its_schema(loaded, keys):
    assert loaded(f'{{"$schema": "definition.json", {keys}}}') == loaded(f"{{{keys}}}")
