name: basket
spec:
  bindings:
    - {name: left, on: {cloudEvent: basket.ordered}, subCase: {name: leg, groupId: legs}}
    - {name: right, on: {cloudEvent: basket.ordered}, subCase: {name: leg, groupId: legs}}
    - {name: settle, on: {cloudEvent: basket.ordered}, requires: {bindings: [legs]}, capability: act}
