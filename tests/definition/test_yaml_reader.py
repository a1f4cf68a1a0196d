import json
from decimal import Decimal

import pytest
from quorumbus import limits
from quorumbus.definition import DefinitionError
from quorumbus.definition.yaml_reader import read_yaml

CLEAN = "# é\nname: é\nlist:\n  - one\n  - {two: 2}\n"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("on", "on"),
        ("NO", "NO"),
        ("17:00", "17:00"),
        ("2027-01-04T09:00:00Z", "2027-01-04T09:00:00Z"),
        ("1_000", "1_000"),
        ("010", 10),
        ("0o10", 8),
        ("0x1F", 31),
        ("1e3", 1000.0),
        ("-.5", -0.5),
        ("TRUE", True),
        ("~", None),
        ("'1'", "1"),
        ("!!str 1", "1"),
        ("9007199254740993", 9007199254740993),
        ("0.12345678901234567890123", Decimal("0.12345678901234567890123")),
        ("{1: a, true: b, '<<': c}", {"1": "a", "true": "b", "<<": "c"}),
    ],
)
def test_scalars_follow_yaml_1_2(write, text, value):
    found = read_yaml(write(f"key: {text}\n")).value["key"]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "  \n").rstrip().encode(),
        CLEAN.replace("# é", "---").encode() + b"---\n",
    ],
)
def test_a_file_means_the_same_however_it_was_saved(write, saved):
    document = read_yaml(write(saved))
    assert document.value == {"name": "é", "list": ["one", {"two": 2}]}
    assert [document.line(path) for path in [("name",), ("list", 1, "two"), ("list", 0, "absent")]] == [
        2,
        5,
        4,
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("layout", [{"indent": "\t"}, {"separators": (",", ":")}, {"ensure_ascii": False}])
def test_json_is_read(write, layout, encoding):
    value = {"a": [1, {"b": "😀 / \\ud83d\\ude00"}], "c": None}
    assert read_yaml(write(json.dumps(value, **layout).encode(encoding), "case.json")).value == value


def test_nan_in_json_is_not_taken_for_text(write):
    with pytest.raises(DefinitionError, match="`NaN` is not a number"):
        read_yaml(write('{"a": NaN}', "case.json"))


def test_own_keys_win_over_merged_ones_and_aliases_are_copies(write):
    document = read_yaml(write("a: &a {x: 1, y: [1]}\nb: &b {x: 2, z: 2}\nc:\n  z: 3\n  <<: [*a, *b]\n"))
    assert document.value["c"] == {"x": 1, "y": [1], "z": 3}
    assert document.value["c"]["y"] is not document.value["a"]["y"]
    assert document.line(("c", "x")) == 1


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
REFUSED = {
    "duplicate": ("a: 1\nb: 2\na: 3\n", ":3: duplicate key `a`, first on line 1"),
    "tab": ("a:\n\tb: 1\n", "indent with spaces"),
    "no-break space": ("a:\u00a01\nb: 2\n", "no-break spaces"),
    "fence": ("```yaml\na: 1\n```\n", "remove the ``` lines"),
    "unclosed": ("a: [1\nb: 2\n", "from line 1"),
    "documents": ("a: 1\n---\nb: 2\n", ":3: a second document"),
    "tag": ("a: !!python/name:os.getcwd ''\n", ":1: the tag"),
    "infinity": ("a: .inf\n", "not a number that JSON can hold"),
    "digits": ("a: " + "9" * 5000, "not a number that JSON can hold"),
    "own alias": ("a: &a [*a]\n", "`*a` names no anchor"),
    "merge": ("a: {<<: 1}\n", "`<<` takes a map"),
    "key": ("a: {{b}}\n", "where a key belongs"),
    "latin-1": ("a: 1\nb: é\n".encode("latin-1"), ":2: not readable text"),
    "laughs": (LAUGHS, "with aliases expanded"),
    "long aliases": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100}]", "with aliases expanded"),
    "deep": ("[" * 100_000, "deeper than the limit"),
    "deep aliases": (f"a: &a {'[' * 150}{']' * 150}\nb: {'[' * 150}*a{']' * 150}", "deeper than the limit"),
    "large": (b"#" * (limits.DEFINITION_BYTES + 1), "over the limit"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(write, case):
    content, expected = REFUSED[case]
    with pytest.raises(DefinitionError) as caught:
        read_yaml(write(content))
    assert expected in str(caught.value)
