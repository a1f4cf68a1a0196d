import sys

import pytest


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory. Modules that a command imports from it are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)
