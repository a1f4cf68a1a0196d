# One case per trade, keyed by the events' subject. The trade and its instruction may come in either order.
name: trade-settlement
title: Settle a trade once enough is known about it
spec:
  capabilities:
    - {name: kyc-verification, retry: {max: 3, delay: 200ms, backoff: exponential}}
    - {name: sanctions-screening, retry: {max: 3, delay: 200ms, backoff: exponential}}

  bindings:
    - name: check-kyc
      on: {cloudEvent: trade.executed}
      capability: kyc-verification

    - name: check-sanctions
      on: {cloudEvent: trade.executed}
      capability: sanctions-screening

    - name: enrich-counterparty
      on: {cloudEvent: trade.executed}
      requires: {bindings: [check-kyc, check-sanctions]}
      capability: counterparty-lookup

    - name: enrich-instrument
      on: {cloudEvent: trade.executed}
      capability: instrument-lookup

    - name: enrich-market-data
      on: {cloudEvent: trade.executed}
      capability: market-data-fetch

    - name: settle-trade
      on: {cloudEvent: settlement.instruction}
      requires:
        bindings: [enrich-counterparty, enrich-instrument, enrich-market-data]
        atLeast: 2
        # Compliance stands behind the counterparty. Without this line, the instrument and the market
        # data would make two of three by themselves, and a trade with a sanctioned party would settle.
        mandatory: [enrich-counterparty]
        onThresholdReached: CANCEL
      capability: settlement

    # Whatever is still open at the cut-off is faulted, so that no trade waits in silence.
    - name: settlement-deadline
      on: {schedule: {cron: "0 17 * * MON-FRI"}}
      capability: deadline-enforcer
