"""The handlers of strategies.yaml. Each strategy scores a symbol from -10 (sell) to 10 (buy)."""

from statistics import mean

from quorumbus import App, Permanent, Task

app = App("strategies.yaml")


def score(higher: float, lower: float) -> dict[str, int]:
    """A point for each percent between them."""
    return {"score": max(-10, min(10, round(100 * (higher / lower - 1))))}


@app.capability("follow-trend")
async def follow_trend(task: Task) -> dict[str, int]:
    prices = task.input["prices"]
    return score(prices[-1], prices[0])


@app.capability("revert-to-mean")
async def revert_to_mean(task: Task) -> dict[str, int]:
    prices = task.input["prices"]
    return score(mean(prices), prices[-1])


@app.capability("compare-value")
async def compare_value(task: Task) -> dict[str, int]:
    if "fairValue" not in task.input:
        raise Permanent(f"no fair value is known for {task.input['symbol']}")
    return score(task.input["fairValue"], task.input["prices"][-1])


@app.capability("decide")
async def decide(task: Task) -> dict[str, object]:
    total = sum(task.input["scores"])
    return {"buy": total >= task.input["needed"], "total": total, "unheard": task.input["unheard"]}


@app.capability("place-order")
async def place_order(task: Task) -> dict[str, str]:
    # A broker that is given this key twice places one order.
    return {"symbol": task.input["symbol"], "reference": task.idempotency_key}
