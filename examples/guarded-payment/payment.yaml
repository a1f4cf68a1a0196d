# Two quorums in a row: two of three models must agree, and then two of three people must approve.
name: payment
spec:
  actionGates:
    - actionType: payment
      candidateGroups: [treasury]
      excludeUsers: .invoice.submittedBy
      quorum: {instances: 3, required: 2}
      expiresIn: 1d

  capabilities:
    - {name: read-invoice, inputProjection: .invoice.text, timeout: 30s}

  bindings:
    - {name: model-a, on: &received {cloudEvent: {type: invoice.received, as: invoice}}, capability: read-invoice}
    - {name: model-b, on: *received, capability: read-invoice}
    - {name: model-c, on: *received, capability: read-invoice}

    - name: pay
      on: *received
      requires:
        bindings: [model-a, model-b, model-c]
        atLeast: 2
        agreeOn: "{account, amount}"
        onThresholdReached: CANCEL
      capability: pay
