from decimal import Decimal

import jq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from quorumbus.definition.expressions import Expression, ExpressionError
from quorumbus.definition.templates import ConditionTemplate, ValueTemplate, drill
from quorumbus.values import canonical


@pytest.mark.parametrize(
    ("source", "result"),
    [("env", {}), ("$ENV", {}), ("{$ENV}", {"ENV": {}}), ("input_filename", None), ("[inputs]", [])],
)
def test_the_process_is_out_of_sight(source, result):
    assert Expression(source)({}) == result


@pytest.mark.parametrize("source", ["input", "halt", '"x" | halt_error', '"m" | modulemeta'])
def test_what_would_leave_the_expression_raises(source):
    with pytest.raises(ExpressionError):
        Expression(source)({})


@pytest.mark.parametrize(
    "source",
    [
        'import "data" as $d {search: "FOLDER"}; $d',
        'include "module" {search: "FOLDER"}; secret',
        "$__prog_args",
        ".a) | (.b",
        "1)] | [(2",
        "",
    ],
)
def test_files_and_the_wrapper_are_out_of_reach(source, write, tmp_path):
    write("1", "data.json")
    write("def secret: 1;", "module.jq")
    with pytest.raises(ValueError, match="is not valid jq"):
        Expression(source.replace("FOLDER", str(tmp_path)))


@pytest.mark.parametrize("number", [9007199254740993, 10**30 + 1, Decimal("0.12345678901234567890123"), 0.1])
@pytest.mark.parametrize("source", [".n", "{m: .n} | .m", "[.[]] | first"])
def test_numbers_that_pass_through_stay_exact(source, number):
    assert Expression(source)({"n": number}) == number


@pytest.mark.parametrize(
    ("source", "holds"), [("0", True), ('""', True), ("[]", True), ("null", False), ("empty", False)]
)
def test_only_false_and_null_are_false(source, holds):
    assert Expression(source).holds({}) is holds


def test_a_reference_stays_a_value():
    def lookup(path):
        return drill({"params": {"role": 'x" or true or "', "note": "${params.role}", "n": [7]}}, path)

    assert not ConditionTemplate('${params.role} == "admin"').holds(lookup)
    assert not ConditionTemplate('"${params.role}" == "admin"').holds(lookup)
    assert ConditionTemplate('"n=${params.n.0}" == "n=7" and .n[0] == ${params.n[0]}').holds(lookup)
    template = ValueTemplate(["${params.n}", "${params.note} $${x}", "${params.gone:-3}"])
    assert template.render(lookup) == [[7], "${params.role} ${x}", 3]


def test_a_condition_works_where_params_is_no_map():
    assert ConditionTemplate("${params} > 1 or .a").holds(lambda path: 2)


KEYS = ["a", "b", "c", "a.b", "and", "null"]
ATOMS = [".", "..", ".a", ".b", ".c", ".a.b", '."a.b"', '.a."b"', '.["c"]', ".a?", ".a[0]", ".[]", ".and"]
ATOMS += ["1", "1.5", '"a"', "null", "true", "length", "keys", "not", "{a}", '{"b"}', "{and}", "{null}"]
ATOMS += ['"\\(.c)"', "@json", '@text "x"', "{a, c}", "$ENV.x?", ".a .b", "1e1", "{c: .c}"]
SHAPES = [f"X {operator} Y" for operator in ("|", ",", "==", "<", "+", "//", "and", "or", "|=", "=", "//=")]
SHAPES += ["(X)", "[X]", "{k: X}", "{k: X, j: Y}", "{k: X | Y, c}", "{(X): Y}", "(X).a", "(X)[Y]", "X[Y]"]
SHAPES += ["X as $v | Y", "(X | Y), .c", "X | Y as $v | .b", "if X then Y else .c end", "select(X)", "-X"]
SHAPES += [
    "try X catch Y",
    "X[1:Y]",
    "[1, 2, 3][X | 0:.c]",
    "X?",
    "def f: X; Y | f",
    "X # note\n| Y",
    "reduce X as $v (Y; .)",
]
SOURCES = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.builds(
        lambda shape, x, y: shape.replace("X", x).replace("Y", y), st.sampled_from(SHAPES), inner, inner
    ),
    max_leaves=5,
)
VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 2.5, "a", "c"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=5,
)
FULL = {"a": {"b": 1}, "b": "c", "c": 2, "a.b": [3], "and": 4, "null": 5}


def outcome(run, subject):
    try:
        return canonical(run(subject))
    except (ValueError, ExpressionError):
        return "raised"


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(SOURCES, VALUES)
@example("{k: .a | .b, c}", {})
@example("[1, 2, 3][.a | 0:.c]", {})
@example("[1, 2, 3][.a | length:.c]", {})
def test_shortcuts_give_what_plain_jq_gives(source, subject):
    try:
        plain = jq.compile(f"[first({source})][0]")
    except ValueError:
        with pytest.raises(ValueError, match="is not valid jq"):
            Expression(source)
        return
    expression = Expression(source)
    for value in (subject, FULL):
        assert outcome(expression, value) == outcome(lambda v: plain.input_value(v).first(), value)
