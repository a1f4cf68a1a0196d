# Any two enrichments let a trade settle, so a failed sanctions check does not stop it.
name: trade
spec:
  bindings:
    - {name: check-kyc, capability: kyc, on: {cloudEvent: trade.executed}}
    - {name: check-sanctions, capability: sanctions, on: {cloudEvent: trade.executed}}
    - name: enrich-counterparty
      capability: counterparty
      on: {cloudEvent: trade.executed}
      requires: {bindings: [check-kyc, check-sanctions]}
    - {name: enrich-instrument, capability: instrument, on: {cloudEvent: trade.executed}}
    - {name: enrich-market-data, capability: market-data, on: {cloudEvent: trade.executed}}
    - name: settle-trade
      capability: settlement
      on: {cloudEvent: settlement.instruction}
      requires:
        bindings: [enrich-counterparty, enrich-instrument, enrich-market-data]
        atLeast: 2
        onThresholdReached: CANCEL
    - name: settlement-deadline
      capability: deadline-enforcer
      on: {schedule: {cron: "0 17 * * MON-FRI"}}
