name: leg
steps:
  - {step: clear, fail: the leg was not cleared}
