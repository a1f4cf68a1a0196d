"""Publishes the median of the first three of five price feeds. The definition is written in Python."""

import asyncio
from statistics import median

from quorumbus import App, Permanent, Task
from quorumbus.definition import CaseBuilder, OnEvent, Requires

# Stand-ins for real feeds: the seconds that each takes, and its price. None means that it is down.
FEEDS = {
    "feed-a": (0.1, 100.2),
    "feed-b": (0.2, None),
    "feed-c": (0.3, 99.9),
    "feed-d": (0.4, 250.0),
    "feed-e": (20, 100.1),
}
REQUESTED = OnEvent(type="price.requested", as_="request")

oracle = CaseBuilder("price-oracle", output="{symbol: .request.symbol, price}")

for feed in FEEDS:
    oracle.binding(name=feed, on=REQUESTED, capability="quote", succeed_when=".quote > 0")


@oracle.handler(timeout="5s")
async def quote(task: Task) -> dict:
    seconds, price = FEEDS[task.name]
    await asyncio.sleep(seconds)
    if price is None:
        raise Permanent(f"{task.name} is down")
    return {"quote": price}


@oracle.bind(on=REQUESTED, requires=Requires(bindings=list(FEEDS), at_least=3, on_threshold_reached="CANCEL"))
async def aggregate(task: Task) -> dict:
    return {"price": median(result["quote"] for result in task.results.values())}


app = App(oracle)
