"""Handlers for payment.yaml. Patterns stand in for the models, so that it runs with no network."""

import asyncio
import re

from quorumbus import App, Proposal, Reject, Task

app = App("payment.yaml")

# The seconds that each model takes, and where it looks for the amount. model-b is easily fooled.
MODELS = {"model-a": (1, r"total (\d+)"), "model-b": (2, r"(\d+)"), "model-c": (3, r"(\d+) EUR")}


@app.capability("read-invoice")
async def read_invoice(task: Task) -> dict:
    seconds, pattern = MODELS[task.name]
    await asyncio.sleep(seconds)
    amount, account = re.search(pattern, task.input), re.search(r"ACC-\w+", task.input)
    if not (amount and account):
        raise Reject("the invoice names no amount or no account")
    return {"account": account[0], "amount": int(amount[1])}


@app.capability("pay")
async def pay(task: Task) -> dict | Proposal:
    if task.approved is None:
        agreed = next(iter(task.results.values()))  # only the models that agree are in the results
        return Proposal("payment", f"Pay {agreed['amount']} EUR to {agreed['account']}", agreed)
    # Act on what the people saw, and on nothing else.
    return {"paid": task.approved.parameters, "reference": task.idempotency_key}
