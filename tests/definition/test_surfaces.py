"""YAML, the builder and the decorators say the same things, and get the same validation."""

import runpy
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import mypy.api
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from quorumbus import limits, values
from quorumbus.definition import (
    CaseBuilder,
    Completion,
    Definition,
    DefinitionError,
    Requires,
    Step,
    load,
    to_yaml,
)
from quorumbus.definition.fields import Model
from quorumbus.definition.structure import models_in
from quorumbus.definition.yaml_reader import parse_yaml

EVERY_KEY = Path(__file__).with_name("every_key.yaml")
every_key = runpy.run_path(str(EVERY_KEY.with_suffix(".py")))["every_key"]


@pytest.fixture
def pairs(loaded):
    """Each as a file and as a builder. The last two hold the keys that the first one's exclude."""
    return [
        (load([EVERY_KEY])[0], every_key(decorated=False)),
        (loaded("- action: x"), CaseBuilder("case").step(action="x")),
        (loaded("completion: {doneWhen: .a}"), CaseBuilder("case", completion=Completion(done_when=".a"))),
    ]


def test_the_three_surfaces_give_equal_models(pairs):
    decorated = every_key(decorated=True)
    for from_file, builder in [*pairs, (pairs[0][0], decorated)]:
        assert builder.build() == from_file
        assert builder.build().digest() == from_file.digest()
    names = {capability: handler.__name__ for capability, handler in decorated.handlers.items()}
    assert names == {"pay": "pay", "tick": "on_the_hour"}


def test_the_comparison_covers_every_field(pairs):
    def declared(model):
        own = {(model, name) for name in model.__annotations__ if name in model.model_fields}
        return own.union(*map(declared, model.__subclasses__()))

    said = {
        (owner, name)
        for definition, _ in pairs
        for _, model in models_in(definition)
        for name, field in type(model).model_fields.items()
        if getattr(model, name) != field.default
        for owner in type(model).__mro__
    }
    ours = {
        (model, name)
        for model, name in declared(Model)
        if model.__module__.startswith("quorumbus.definition")
    }
    assert len(ours) > 150
    assert ours - said == set()


def test_written_yaml_and_stored_json_load_back_equal(pairs, loaded):
    for definition, _ in pairs:
        assert loaded(to_yaml(definition)) == Definition.from_json(definition.to_json()) == definition


TEXT = st.text() | st.sampled_from(["on", "1e3", "0o7", "<<", "null", "", ".inf", "17:00", "a\n b \n", "1.0"])
NUMBERS = st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.just(Decimal("1E+400"))
JSON = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(JSON)
def test_any_value_survives_being_written(value):
    text = to_yaml(CaseBuilder("case", semantic_data={"v": value}).step(action="x").build())
    assert values.same(parse_yaml(text.encode(), "case.yaml").value["semanticData"]["v"], value)


def test_shorthands_type_check_and_mistakes_do_not(write, tmp_path):
    wrong = write(
        """
        from quorumbus.definition import CaseBuilder, Requires
        case = CaseBuilder("case", retension="1d")
        case.binding(on="go")
        case.bind(on="go", retry="3")
        Requires(bindings=["a"], timeout=5)
        """,
        "wrong.py",
    )
    options = ["--strict", "--follow-imports=silent", f"--cache-dir={tmp_path}", "--no-error-summary"]
    report, _, _ = mypy.api.run([*options, str(wrong), str(EVERY_KEY.with_suffix(".py"))])
    places = [Path(line.partition(": error")[0]).name for line in report.splitlines() if ": error" in line]
    assert places == ["wrong.py:2", "wrong.py:3", "wrong.py:4", "wrong.py:5"], report


def test_a_mistake_names_its_line_of_python():
    case = CaseBuilder("case").binding(name="check", on="go")
    line = sys._getframe().f_lineno + 1
    case.binding(name="gate", on="go", requires=Requires(bindings=["chek"]))
    with pytest.raises(DefinitionError, match=rf"test_surfaces.py:{line}: .*did you mean `check`"):
        case.build()
    with pytest.raises(DefinitionError, match=rf"test_surfaces.py:{line + 4}: `timeout`: 5 is not a"):
        case.binding(name="slow", on="go", timeout=5)


def test_an_unknown_keyword_is_placed_in_its_call():
    with pytest.raises(DefinitionError, match="`timout` in this call; did you mean `timeout`"):
        CaseBuilder("case").binding(name="slow", on="go", timout="5s")


def test_a_capability_has_one_handler():
    case = CaseBuilder("case")
    for name in ("a", "b"):
        assert case.bind(name=name, capability="c", on="go")(print) is print
    with pytest.raises(DefinitionError, match="`c` already has a handler"):
        case.handler(name="c")(repr)


@pytest.mark.parametrize("value", [date(2027, 1, 4), float("nan"), {1: 2}, (1, 2)])
def test_python_values_must_be_json(value):
    with pytest.raises(DefinitionError, match="use maps with text keys"):
        CaseBuilder("case").step(action="x", data={"v": value}).build()


def test_built_steps_have_the_same_depth_limit():
    step = Step(action="x")
    for _ in range(2000):
        step = Step(block=[step])
    with pytest.raises(DefinitionError, match=f"limit of {limits.STEP_DEPTH} levels"):
        CaseBuilder("case", steps=[step]).build()
