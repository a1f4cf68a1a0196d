"""The app under test. Every run of a handler is first written to a ledger, which outlives the worker."""

import asyncio
import json
import logging
import os
import secrets
import time
from pathlib import Path
from typing import Any

from quorumbus import App, Reject, Task

from chaos.sabotage import SABOTAGES

app = App(Path(__file__).parent / "definitions")

logging.getLogger("aiokafka.consumer.group_coordinator").setLevel(logging.INFO)  # explains a slow takeover
_ledger = os.open(os.environ["CHAOS_LEDGER"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
if part := os.environ.get("CHAOS_WITHOUT"):
    SABOTAGES[part]()


@app.capability("act")
async def act(task: Task) -> dict[str, Any]:
    """Each run has a receipt of its own, so that the state topic shows which run counted."""
    receipt = secrets.token_hex(6)
    basis = {name: output["receipt"] for name, output in task.results.items() if "receipt" in (output or ())}
    action = [task.definition, task.key, task.name, task.run]
    line = [action, task.idempotency_key, receipt, time.time_ns() // 1_000_000, basis]
    os.write(_ledger, json.dumps(line).encode() + b"\n")
    await asyncio.sleep(0.01 + int(task.idempotency_key[:2], 16) / 2000)
    return {"receipt": receipt}


@app.capability("flaky")
async def flaky(task: Task) -> dict[str, Any]:
    output = await act(task)
    if task.input["trade"]["flaky"] and task.attempt == 1:
        raise ConnectionError("the provider is busy")
    return output


@app.capability("screen")
async def screen(task: Task) -> dict[str, Any]:
    output = await act(task)
    if task.input["trade"]["sanctioned"]:
        raise Reject("sanctioned")
    return output


@app.capability("straggle")
async def straggle(task: Task) -> dict[str, Any]:
    output = await act(task)
    if task.input["trade"]["slow"]:
        await asyncio.sleep(4)  # outlasts a drain
    return output


@app.capability("post")
async def post(task: Task) -> dict[str, Any]:
    assert task.event
    posting = task.event.get_data()
    assert isinstance(posting, dict)
    return await act(task) | posting
