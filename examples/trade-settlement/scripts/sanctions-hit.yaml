# Two of three enrichments complete, but the mandatory one cannot. The fault cascades to the settlement.
inputs:
  - {at: 0s, event: {type: trade.executed, subject: T3}}
  - {at: 1s, event: {type: settlement.instruction, subject: T3}}
work:
  check-sanctions: {takes: 4s, reject: the counterparty is on the sanctions list}
