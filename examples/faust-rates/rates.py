"""How many cases of each definition settle and how many fault, minute by minute."""

import os
from datetime import datetime

import faust
from quorumbus.faust import state_changes, state_topic

PREFIX = os.environ.get("QUORUMBUS_PREFIX", "quorumbus")
BROKERS = [f"kafka://{server}" for server in os.environ.get("QUORUMBUS_KAFKA", "localhost:9092").split(",")]

app = faust.App(f"{PREFIX}-rates", broker=BROKERS, store="memory://", topic_partitions=1, web_enabled=False)


class Ending(faust.Record):
    definition: str
    state: str
    time: float


# Keyed by definition, so that one instance sees all of a definition's endings.
endings = app.topic(f"{PREFIX}-rates-endings", key_type=str, value_type=Ending, internal=True)
# By when a case ended, so that a backlog still lands in the right minutes.
counts = app.Table("counts", default=int).tumbling(60, expires=3600).relative_to_field(Ending.time)


@app.agent(state_topic(app, prefix=PREFIX))
async def find_endings(stream):
    async for event in state_changes(stream):
        change = event.data
        if change.item is None and change.to in ("COMPLETED", "FAULTED"):
            ending = Ending(change.definition, change.to, datetime.fromisoformat(event.time).timestamp())
            await endings.send(key=change.definition, value=ending)


@app.agent(endings)
async def count(stream):
    async for ending in stream:
        counts[f"{ending.definition} {ending.state}"] += 1
        settled, faulted = (
            counts[f"{ending.definition} {state}"].value() for state in ("COMPLETED", "FAULTED")
        )
        share = faulted / (settled + faulted)
        print(f"{ending.definition}: {settled} settled, {faulted} faulted ({share:.0%}) in that minute")


if __name__ == "__main__":
    app.main()
