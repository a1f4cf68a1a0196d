import ast
import re

from quorumbus.app import App

from tests.cli.invoking import EXAMPLE

PAGE = EXAMPLE.parents[1] / "docs" / "wire.md"


async def test_the_client_example_runs_as_printed(live, capsys):
    (source,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    source = source.replace('"localhost:9092"', f"{live.kafka!r}, {live.prefix!r}")
    app = App(EXAMPLE / "trade-settlement.yaml")
    for name in app.plans[0].policies.used:
        app.capability(name)(lambda task: {})
    async with live.worker(app):
        await eval(compile(source, PAGE.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {})
    printed = capsys.readouterr().out.splitlines()
    assert printed[0] == "None None RUNNING" and printed[-1].startswith("None RUNNING ")
