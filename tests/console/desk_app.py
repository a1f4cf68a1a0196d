"""The app that the console's tests watch. Events alone decide how far a case gets."""

import asyncio

from quorumbus import App, Reject

app = App("definitions")


@app.capability("screen")
async def screen(task):
    if listed := (task.input["trade.executed"] or {}).get("listed"):
        raise Reject(f"{listed} is on the sanctions list")
    return {"sanctions": "clear"}


@app.capability("look-up")
async def look_up(task):
    return {"account": 9007199254740993}


@app.capability("fetch-prices")
async def fetch_prices(task):
    if not task.input["trade.executed"].get("listed"):  # a case faults only once nothing is running
        await asyncio.Event().wait()
