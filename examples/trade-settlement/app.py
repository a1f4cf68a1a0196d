"""Handlers for trade-settlement.yaml. Each sleeps where a real one would call a provider."""

import asyncio

from quorumbus import App, Reject, Task

app = App("trade-settlement.yaml")

SANCTIONED = {"Embargoed Holdings"}
THINLY_TRADED = {"RARE-BOND"}


def trade_of(task: Task) -> dict:
    return task.input["trade.executed"] or {}


@app.capability("kyc-verification")
async def verify_kyc(task: Task) -> dict:
    await asyncio.sleep(0.05)
    return {"kyc": "verified"}


@app.capability("sanctions-screening")
async def screen_sanctions(task: Task) -> dict:
    await asyncio.sleep(0.1)
    counterparty = trade_of(task).get("counterparty")
    if counterparty in SANCTIONED:
        raise Reject(f"{counterparty} is on the sanctions list")  # an answer, so it is not retried
    return {"sanctions": "clear"}


@app.capability("counterparty-lookup")
async def look_up_counterparty(task: Task) -> dict:
    await asyncio.sleep(0.05)
    return {"counterparty": {"name": trade_of(task).get("counterparty"), "account": "ACC-1"}}


@app.capability("instrument-lookup")
async def look_up_instrument(task: Task) -> dict:
    await asyncio.sleep(0.05)
    return {"instrument": {"symbol": trade_of(task).get("instrument"), "currency": "EUR"}}


@app.capability("market-data-fetch")
async def fetch_market_data(task: Task) -> dict:
    await asyncio.sleep(30 if trade_of(task).get("instrument") in THINLY_TRADED else 0.02)
    return {"price": 101.25}


@app.capability("settlement")
async def settle(task: Task) -> dict:
    # A handler may run again after a crash. The key lets the clearing house drop the repeat.
    await asyncio.sleep(0.05)
    return {"settlement": {"reference": task.idempotency_key, "basedOn": sorted(task.results)}}
