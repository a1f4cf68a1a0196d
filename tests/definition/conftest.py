from textwrap import dedent

import pytest
from quorumbus.definition import DefinitionError, load


@pytest.fixture
def write(tmp_path):
    def write(content, name="case.yaml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return path

    return write


@pytest.fixture
def loaded(write):
    return lambda *file: load([write(*file)])[0]


@pytest.fixture
def refusal(write, tmp_path):
    """The lines of a file's refusal, with the folder left out."""

    def refusal(*file):
        with pytest.raises(DefinitionError) as caught:
            load([write(*file)])
        return str(caught.value).replace(f"{tmp_path}/", "").split("\n")

    return refusal
