name: payment
spec:
  capabilities:
    - {name: screening, remote: true, timeout: 5m, retry: {max: 3, delay: 200ms}}
    - {name: transfer, remote: true, timeout: 1h}
  bindings:
    - name: screen
      on: {cloudEvent: {type: payment.requested, as: payment}}
      capability: screening
    - name: pay
      on: {scopeActivated: {}}
      requires: {bindings: [screen]}
      capability: transfer
  actionGates:
    - {actionType: transfer, autoApprove: {amount: {max: 10000}}}
