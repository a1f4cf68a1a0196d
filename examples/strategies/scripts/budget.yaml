inputs:
  - start: {key: on-time, data: {symbol: ACME}}
  - start: {key: one-stuck, data: {symbol: ACME}}
  - start: {key: over-budget, data: {symbol: ACME}}
work:
  trend: {takes: 2s, output: {score: 8}}
  reversion: {takes: 3s, output: {score: 3}}
  value: {takes: 5s, output: {score: 6}}
  decide: {output: {buy: true}}
  one-stuck:value: {hangs: true}
  over-budget:value: {takes: 19s, output: {score: 6}}
  over-budget:decide: {takes: 15s, output: {buy: true}}
