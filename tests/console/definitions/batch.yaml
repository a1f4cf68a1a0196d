name: batch
spec:
  bindings:
    - {name: first-leg, on: {cloudEvent: batch.opened}, subCase: {name: leg}}
