name: payment
title: Two of treasury release a payment
spec:
  bindings:
    - name: release
      on: {cloudEvent: {type: payment.prepared, as: payment}}
      humanTask:
        title: Release the payment
        inputMapping: .payment
        candidateGroups: [treasury]
        excludeUsers: "[.payment.maker]"
        quorum: {instances: 3, required: 2}
    - name: pay
      on: {cloudEvent: {type: payment.prepared, as: payment}}
      requires: {bindings: [release]}
      capability: look-up
