name: trade
version: "2"
spec:
  bindings:
    - {name: check-sanctions, on: {cloudEvent: trade.executed}, capability: screen}
    - name: enrich-counterparty
      on: {cloudEvent: trade.executed}
      requires: {bindings: [check-sanctions]}
      capability: look-up
    - {name: enrich-instrument, on: {cloudEvent: instrument.listed}}
    - {name: enrich-market-data, on: {cloudEvent: trade.executed}, capability: fetch-prices}
    - name: settle-trade
      on: {cloudEvent: trade.executed}
      requires:
        bindings: [enrich-counterparty, enrich-instrument, enrich-market-data]
        atLeast: 2
        mandatory: [enrich-counterparty]
        onThresholdReached: CANCEL
      capability: look-up
