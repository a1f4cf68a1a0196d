- name: projections shape the input and what is merged, and the item keeps the whole output
  definition:
    capabilities: [{name: price, inputSchema: "{sku}", outputProjection: "{price: .net}"}]
    output: .
    bindings:
      - {name: a, capability: price, on: &start {scopeActivated: {}}}
      - {name: b, capability: price, on: *start, inputProjectionOverride: "[.qty, .stage]", contextWrite: {stage: 2}}
      - {name: c, capability: work, on: *start}
  inputs: [start: {key: K, data: {sku: pen, qty: 3}}]
  work: {price: {output: {net: 4, tax: 1}}, c: {output: [not, an, object]}}
  expect: {case: 0s..1s COMPLETED}
  calls: {a: [{input: {sku: pen}}], b: [{input: [3, 2]}]}
  outputs: {a: {net: 4, tax: 1}, c: [not, an, object], case: {sku: pen, qty: 3, stage: 2, price: 4}}

- name: an expression that raises faults its binding
  definition:
    capabilities: [{name: out, outputProjection: .n + 1}]
    bindings:
      - {name: a, capability: work, on: *start, inputProjectionOverride: error("no input")}
      - {name: b, capability: out, on: *start}
      - {name: c, capability: work, on: *start, succeedWhen: .n + 1}
  work: {b: {output: {n: text}}, c: {output: {n: text}}}
  expect: {a: 0s..0s FAULTED error, b: 0s..1s FAULTED error, c: 0s..1s FAULTED error}
  calls: {a: []}

- name: each merge strategy
  definition:
    output: del(.errors)
    bindings:
      - {name: last, capability: work, on: *start}
      - {name: first, capability: work, on: *start, conflictResolverStrategy: FIRST_WRITER_WINS}
      - {name: deep, capability: work, on: *start, conflictResolverStrategy: deep_merge}
      - {name: agrees, capability: work, on: *start, conflictResolverStrategy: FAIL}
      - {name: clashes, capability: work, on: *start, conflictResolverStrategy: FAIL}
  inputs: [start: {key: K, data: {l: {x: 1}, f: false, d: {x: {y: 1}, list: [1]}, s: 1}}]
  work:
    last: {output: {l: {y: 2}}}
    first: {output: {f: true, g: 1}}
    deep: {output: {d: {x: {z: 2}, list: [2]}}}
    agrees: {output: {s: 1, t: 2}}
    clashes: {output: {u: 3, s: true}}
  expect: {agrees: 0s..1s COMPLETED, clashes: 0s..1s FAULTED error}
  outputs: {case: {l: {y: 2}, f: false, g: 1, d: {x: {y: 1, z: 2}, list: [2]}, s: 1, t: 2}}

- name: an output that fails succeedWhen is rejected, kept on the item and not merged or retried
  definition:
    output: .hit
    bindings: [{name: screen, capability: work, on: *start, succeedWhen: .hit | not, retry: 3}]
  work: {screen: {output: {hit: true}}}
  expect: {screen: 0s..1s REJECTED rejected, case: 0s..1s FAULTED rejected}
  outputs: {screen: {hit: true}, case: null}

- name: attempts and their pauses
  definition:
    capabilities: [{name: thrice, retry: 3}]
    bindings:
      - {name: single, capability: work, on: *start}
      - {name: fixed, capability: thrice, on: *start}
      - {name: own, capability: thrice, on: *start, retry: {max: 2, delay: 5s}}
      - {name: doubling, capability: work, on: *start, retry: {max: 4, delay: 2s, backoff: exponential}}
      - {name: capped, capability: work, on: *start, retry: {max: 4, delay: 2s, backoff: exponential, maxDelay: 3s}}
      - {name: permanent, capability: thrice, on: *start}
      - {name: rejected, capability: thrice, on: *start}
  work:
    work: {error: down}
    thrice: {error: down}
    permanent: {error: no such account, permanent: true}
    rejected: {reject: no}
  expect:
    single: 0s..1s FAULTED error
    fixed: 0s..5s FAULTED error
    own: 0s..7s FAULTED error
    doubling: 0s..18s FAULTED error
    capped: 0s..12s FAULTED error
    permanent: 0s..1s FAULTED error
    rejected: 0s..1s REJECTED rejected
  calls: {fixed: [{attempt: 1, run: 1}, {attempt: 2, run: 1}, {attempt: 3, run: 1}]}

- name: a timeout covers all attempts and their pauses, and the earliest deadline is the handler's
  definition:
    timeout: 1m
    capabilities: [{name: bounded, timeout: 4s}]
    bindings:
      - {name: a, capability: bounded, on: *start, retry: {max: 9, delay: 10s}}
      - {name: b, capability: bounded, on: *start, timeout: 2m}
  work: {a: {error: busy}, b: {takes: 30s}}
  expect: {a: 0s..4s FAULTED deadline, b: 0s..30s COMPLETED}
  errors: {a: busy}
  calls: {a: [{deadline: "2027-01-04T09:00:04.000Z"}], b: [{deadline: "2027-01-04T09:01:00.000Z"}]}

- name: CaseHub's spellings of retry and timeout
  definition:
    workers:
      - name: pool
        capabilities: [pooled]
        executionPolicy:
          timeoutMs: 20000
          retries: {maxAttempts: 4, delayMs: 2000, backoffStrategy: EXPONENTIAL, maxDelayMs: 5000}
    bindings:
      - {name: fails, capability: pooled, on: *start}
      - {name: hangs, capability: pooled, on: *start}
      - {name: no-reroute, capability: pooled, on: *start, outcomePolicy: {onFailure: FAULT}}
      - {name: rerouted, capability: work, on: *start, outcomePolicy: {maxRerouteAttempts: 2}}
      - {name: declines, capability: work, on: *start, outcomePolicy: {onDecline: REROUTE}}
      - {name: expires, capability: work, on: *start, timeout: 2s, outcomePolicy: {onExpired: REROUTE}}
  work: {pooled: {error: x}, work: {error: x}, hangs: {hangs: true}, declines: {reject: no}, expires: {hangs: true}}
  expect:
    fails: 0s..15s FAULTED error
    hangs: 0s..20s FAULTED deadline
    no-reroute: 0s..1s FAULTED error
    rerouted: 0s..3s FAULTED error
    declines: 0s..1s REJECTED rejected
    expires: 0s..2s FAULTED deadline

- name: every attempt sees the context as the binding found it, in the same order
  definition:
    bindings:
      - name: a
        capability: work
        on: *start
        when: .go
        retry: {max: 2, delay: 5s}
        inputProjectionOverride: "[.[]]"
  inputs:
    - start: {key: K, data: {x: 1, y: 2}}
    - update: {key: K, data: {x: 3, go: true}}
    - {at: 2s, update: {key: K, data: {y: 4, z: 5}}}
    - {at: 3s, update: {key: K, data: {y: 6}}}
  work: {a: [{error: x}, {}]}
  expect: {a: 0s..7s COMPLETED}
  calls: {a: [{input: [2, 3, true]}, {input: [2, 3, true]}]}

- name: remote work is retried and timed out like local work
  definition:
    capabilities: [{name: far, remote: true, retry: 2, timeout: 9s}]
    bindings:
      - {name: a, capability: far, on: *start}
      - {name: b, capability: far, on: *start}
  work: {a: [{error: x}, {output: 1}], b: {hangs: true}}
  expect: {a: 0s..3s COMPLETED, b: 0s..9s FAULTED deadline}

- name: steps are a target, and their output is merged
  definition:
    vars: {unit: kg}
    output: .
    bindings: [{name: weigh, on: *start, steps: [{action: work, data: {unit: "${var.unit}"}}]}]
  work: {work: {echo: true}}
  expect: {weigh: 0s..1s COMPLETED}
  outputs: {case: {unit: kg}}

- name: a scenario ends as its steps do
  definition: {steps: [{step: one, action: work}, {step: two, action: work}]}
  work: {two: {error: x}}
  expect: {one: 0s..1s COMPLETED, two: 1s..2s FAULTED error, case: 0s..2s FAULTED error}
