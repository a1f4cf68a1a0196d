# The KYC provider never answers. At 17:00 the deadline faults it, and the cascade faults the rest.
start: 2027-01-04T16:30:00Z
inputs:
  - {at: 0s, event: {type: trade.executed, subject: T4}}
  - {at: 1m, event: {type: settlement.instruction, subject: T4}}
work:
  check-kyc: {hangs: true}
