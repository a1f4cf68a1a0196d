# Three strategies judge a symbol at once, and their scores decide. All of it has 30 seconds.
timeout: 30s
vars:
  needed: 10
steps:
  - parallel:
      - {step: trend, action: follow-trend, data: "${params}", timeout: 20s}
      - {step: reversion, action: revert-to-mean, data: "${params}", timeout: 20s}
      - {step: value, action: compare-value, data: "${params}", timeout: 20s}
      # The barrier waits for all three, however they end, so one that fails only loses its say.
      - {step: all-in, barrier: {await: [trend, reversion, value]}}

  - step: decide
    action: decide
    data:
      needed: ${var.needed}
      scores:
        - ${result.trend.score:-0}
        - ${result.reversion.score:-0}
        - ${result.value.score:-0}
      unheard: ${result.all-in.failed}

  - step: order
    when: ${result.decide.buy}
    action: place-order
    data:
      symbol: ${params.symbol}
