"""`quorumbus run` from an installed copy. Its dependencies are those of the tests, to keep this quick."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.cli.invoking import EXAMPLE

ROOT = EXAMPLE.parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel_of(source):
    call(*PIP, "wheel", "--no-deps", "--wheel-dir", source / "dist", source)
    return next((source / "dist").glob("*.whl"))


def git_url_of(source):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Copy"]):
        call(*git, *arguments)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("requirement_of", [wheel_of, git_url_of])
def test_run_works_outside_the_checkout(tmp_path, requirement_of):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "worker", source / "worker", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    call(*PIP, "install", "--no-deps", "--no-compile", "--target", site, requirement_of(source))
    shutil.rmtree(source)
    folder = shutil.copytree(EXAMPLE, tmp_path / "example")
    with (folder / "app.py").open("a") as app:
        app.write("\nimport quorumbus\nprint(quorumbus.__file__)\n")
    command = [sys.executable, site / "bin" / "quorumbus", "run", "app:app", "--events", "events.jsonl"]
    lines = call(*command, cwd=folder, env=os.environ | {"PYTHONPATH": str(site)}).splitlines()
    assert lines[0].startswith(str(site)) and lines[-1] == "3 cases: 2 COMPLETED, 1 FAULTED"
