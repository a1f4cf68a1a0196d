name: approval
spec:
  bindings:
    - name: release
      on: {cloudEvent: {type: payment.prepared, as: payment}}
      humanTask: {title: Release, inputMapping: .payment, expiresIn: 5s, quorum: {instances: 3, required: 2}}
    - {name: settle, on: {cloudEvent: {type: payment.prepared, as: payment}}, requires: {bindings: [release]}, capability: act}
