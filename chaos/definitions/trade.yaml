name: trade
spec:
  bindings:
    - {name: kyc, on: {cloudEvent: {type: trade.executed, as: trade}}, capability: flaky, retry: {max: 2, delay: 100ms}}
    - {name: sanctions, on: {cloudEvent: {type: trade.executed, as: trade}}, capability: screen}
    - name: counterparty
      on: {cloudEvent: {type: trade.executed, as: trade}}
      requires: {bindings: [kyc, sanctions]}
      capability: act
    - {name: instrument, on: {cloudEvent: {type: trade.executed, as: trade}}, capability: act}
    - {name: market, on: {cloudEvent: {type: trade.executed, as: trade}}, capability: straggle}
    - name: settle
      on: {cloudEvent: settlement.instruction}
      requires:
        bindings: [counterparty, instrument, market]
        atLeast: 2
        mandatory: [counterparty]
        onThresholdReached: CANCEL
      capability: act
