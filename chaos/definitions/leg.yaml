name: leg
spec:
  bindings:
    - {name: settle, on: {scopeActivated: {}}, capability: act}
