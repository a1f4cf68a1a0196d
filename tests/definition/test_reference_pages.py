import re
from pathlib import Path

import pytest
from quorumbus.definition import definition_schema, load

DOCS = Path(__file__).parents[2] / "docs"
TEXT = "".join((DOCS / page).read_text(encoding="utf-8") for page in ("definitions.md", "steps.md"))


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", TEXT, re.DOTALL)


def test_every_yaml_example_loads(write):
    files = [write(text, f"example-{number}.yaml") for number, text in enumerate(examples("yaml"))]
    assert len(load(files)) == len(files) > 5


@pytest.mark.parametrize("source", examples("python"))
def test_every_python_example_builds(source):
    names = {}
    exec(source, names)
    assert load([names["case"].build()])


def test_every_key_is_documented():
    keys = {key for part in definition_schema()["$defs"].values() for key in part["properties"]}
    assert keys - set(re.findall(r"[\w-]+", TEXT)) == set()
