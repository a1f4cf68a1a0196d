# One goes to each partition as a fault strikes. When all have ended, the workers have recovered.
name: probe
spec:
  bindings:
    - {name: settle, on: {cloudEvent: probe.sent}, capability: act}
