# Market data is slow. The other two enrichments meet the quorum, and the fetch is cancelled.
inputs:
  - {at: 0s, event: {type: trade.executed, subject: T1}}
  - {at: 20s, event: {type: settlement.instruction, subject: T1}}
work:
  check-kyc: [{error: the provider is busy}, {takes: 2s}]
  enrich-market-data: {takes: 10m}
