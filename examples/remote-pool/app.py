"""`quorumbus worker` runs the cases, and `quorumbus work` runs these two handlers."""

from quorumbus import App, Proposal, Reject, Task

app = App("payment.yaml")
BLOCKED = {"ACC-666"}


@app.capability("screening")
async def screen(task: Task) -> dict:
    account = task.input["payment"]["account"]
    if account in BLOCKED:
        raise Reject(f"{account} is blocked")
    return {"screened": account}


@app.capability("transfer")
async def transfer(task: Task) -> dict | Proposal:
    if task.approved is None:
        return Proposal("transfer", "Pay it out", {"amount": task.input["payment"]["amount"]})
    return {"paid": task.approved.parameters["amount"], "reference": task.idempotency_key}
