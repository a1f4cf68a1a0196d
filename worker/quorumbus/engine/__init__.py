"""The pure engine: (definition, case, input, now) -> changes and effects. No I/O, clock or asyncio.

`Engine.apply` makes one `Turn` for an input. The input fires triggers or ends work; `lifecycle.end`
counts an ended item in its quorums; `settling.settle` then starts whatever may start and ends the
case if it is over. A quorum that must cancel or fault something only records a verdict and sends a
hop; `threshold.evaluate` carries it out when the hop, or any other input, next reaches the case.
"""
