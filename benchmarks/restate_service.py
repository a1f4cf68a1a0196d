"""The workload as a Restate workflow: `python -m benchmarks.restate_service PORT`."""

import logging
import sys
from typing import Any

import restate  # type: ignore[import-not-found]
import uvloop

from benchmarks.workload import CHECKS, COUNTERPARTY, ENRICHMENTS, ENRICHMENTS_NEEDED, SETTLE, perform

INSTRUCTED = "instructed"
# In a fixed order, since Restate replays a workflow against its journal.
FIRST_STEPS = sorted(CHECKS) + sorted(ENRICHMENTS - {COUNTERPARTY})


async def handle(key: str, step: str) -> dict[str, object]:
    return perform(key, step)


async def execute(context: Any, trade: dict[str, object]) -> object:
    def begin(step: str) -> Any:
        return context.run_typed(step, handle, key=context.key(), step=step)

    waiting = {begin(step): step for step in FIRST_STEPS}
    waiting[context.promise(INSTRUCTED).value()] = INSTRUCTED
    done: set[str] = set()
    while INSTRUCTED not in done or len(done & ENRICHMENTS) < ENRICHMENTS_NEEDED:
        if done >= CHECKS and COUNTERPARTY not in {*done, *waiting.values()}:
            waiting[begin(COUNTERPARTY)] = COUNTERPARTY
        finished, _ = await restate.wait_completed(*waiting)
        done.update(map(waiting.pop, finished))
    return await begin(SETTLE)


async def instruct(context: Any, instruction: dict[str, object]) -> None:
    await context.promise(INSTRUCTED).resolve(instruction)


if __name__ == "__main__":
    workflow = restate.Workflow("Trade")
    workflow.main()(execute)
    workflow.handler()(instruct)
    logging.disable(logging.INFO)
    uvloop.run(restate.serve(restate.app([workflow]), host="127.0.0.1", port=int(sys.argv[1])))
