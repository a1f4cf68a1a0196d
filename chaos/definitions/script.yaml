name: script
steps:
  - parallel:
      - {step: first, action: act}
      - {step: second, action: act, delay: 200ms}
      - barrier: {await: [first, second]}
  - {step: settle, action: act, wait: go}
