# The instruction comes two hours before its trade, and is remembered until the quorum is met.
inputs:
  - {at: 0s, event: {type: settlement.instruction, subject: T2}}
  - {at: 2h, event: {type: trade.executed, subject: T2}}
