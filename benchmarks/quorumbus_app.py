"""The workload as a quorumbus app."""

from pathlib import Path

from quorumbus import App, Task

from benchmarks.workload import CHECKS, ENRICHMENTS, SETTLE, perform

app = App(Path(__file__).with_name("trade.yaml"))


async def handle(task: Task) -> dict[str, object]:
    return perform(task.key, task.name)


for capability in (*CHECKS, *ENRICHMENTS, SETTLE):
    app.capability(capability)(handle)
