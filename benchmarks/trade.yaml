# The deadline is armed and cancelled for every trade. A run across 17:00 UTC on a weekday meets it, and stops.
name: trade
spec:
  bindings:
    - {name: check-kyc, capability: check-kyc, on: {cloudEvent: trade.executed}}
    - {name: check-sanctions, capability: check-sanctions, on: {cloudEvent: trade.executed}}
    - name: enrich-counterparty
      capability: enrich-counterparty
      on: {cloudEvent: trade.executed}
      requires: {bindings: [check-kyc, check-sanctions]}
    - {name: enrich-instrument, capability: enrich-instrument, on: {cloudEvent: trade.executed}}
    - {name: enrich-market-data, capability: enrich-market-data, on: {cloudEvent: trade.executed}}
    - name: settle-trade
      capability: settle-trade
      on: {cloudEvent: settlement.instruction}
      requires:
        bindings: [enrich-counterparty, enrich-instrument, enrich-market-data]
        atLeast: 2
        onThresholdReached: CANCEL
    - name: settlement-deadline
      capability: deadline-enforcer
      on: {schedule: {cron: "0 17 * * MON-FRI"}}
