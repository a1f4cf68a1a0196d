- name: completed steps are kept, named or not
  definition:
    - {action: first}
    - {step: a, action: x}
    - {step: b, action: e, data: "${result.a}"}
    - {step: c, action: x}
  inputs: &retried [{start: {key: K}}, {at: 1m, retry: {key: K}}]
  work: {a: {output: 7}, b: [{error: down}, {echo: true}]}
  expect: {a: 1s..2s COMPLETED, b: "2s..3s FAULTED error, 1m..1m1s COMPLETED", c: "3s SKIPPED, 1m1s..1m2s COMPLETED"}
  outputs: {b: 7}

- name: completed elements are kept, with their named steps
  definition:
    - {step: all, forEach: {in: [p, q, r], parallel: true}, block: [{step: a, action: e, data: "${each.item}"}]}
    - {step: after, action: e, data: "${result.a}"}
  inputs: *retried
  work: {a: [{echo: true}, {error: down}, {echo: true}], e: {echo: true}}
  expect: {all: "0s..1s FAULTED error, 1m..1m1s COMPLETED"}
  calls: {a: [{input: p}, {input: q}, {input: r}, {input: q}]}
  outputs: {all: [p, q, r], after: r}

- name: a bare action's completed elements are kept
  definition: [{step: pay, action: x, data: "${each.item}", forEach: {in: [p, q]}}]
  inputs: *retried
  work: {x: [{}, {error: down}, {}]}
  expect: {pay: "0s..2s FAULTED error, 1m..1m1s COMPLETED"}
  calls: {pay: [{input: p}, {input: q}, {input: q}]}

- name: a loop goes on in the pass that failed
  definition:
    - {loop: 3, block: [{step: a, action: x}, {step: b, action: e, data: "${result.a}"}]}
  inputs: *retried
  work: {a: [{output: 1}, {output: 2}, {output: 3}], b: [{}, {error: down}, {}]}
  expect: {a: "0s..1s COMPLETED, 2s..3s COMPLETED, 1m1s..1m2s COMPLETED"}
  calls: {b: [{input: 1}, {input: 2}, {input: 2}, {input: 3}]}

- name: the steps inside a kept one keep their results
  definition:
    - {loop: 2, block: [{step: a, action: x}]}
    - {try: [{step: b, fail: boom}], catch: []}
    - {step: c, action: e, data: ["${result.a}", "${result.b.error.message}"]}
  inputs: *retried
  work: {a: {output: 1}, c: [{error: down}, {echo: true}]}
  expect: {b: 2s..2s FAULTED error, a: "0s..1s COMPLETED, 1s..2s COMPLETED"}
  outputs: {c: [1, boom]}

- name: a failure that was caught stays caught when finally fails
  definition: [{try: [{step: a, action: x}], catch: [{step: fallback, action: x}], finally: [{step: f, action: x}]}]
  inputs: *retried
  work: {a: {error: boom}, f: [{error: down}, {}]}
  expect: {a: 0s..1s FAULTED error, fallback: 1s..2s COMPLETED, f: "2s..3s FAULTED error, 1m..1m1s COMPLETED"}

- name: the losers of a met quorum, and a rejected step, do not run again
  definition:
    - parallel:
        - {step: other, action: x}
        - {step: failed, action: x}
        - {step: won, action: x}
        - {step: cancelled, action: x}
        - {step: refused, action: x}
        - quorum: {of: [failed, won, cancelled], required: 1, onThresholdReached: CANCEL}
  inputs: *retried
  work: {other: [{error: down}, {}], failed: {error: boom}, won: {takes: 2s}, cancelled: {takes: 9s}, refused: {reject: no}}
  expect:
    {other: "0s..1s FAULTED error, 1m..1m1s COMPLETED", failed: 0s..1s FAULTED error,
     cancelled: 0s..2s CANCELLED quorum-met, refused: 0s..1s REJECTED rejected}

- name: an unreachable quorum counts what was kept, and its lost members run again
  definition:
    - parallel: [{step: a, action: x}, {step: b, action: x}, {step: q, quorum: {of: [a, b]}}]
  inputs: *retried
  work: {b: [{takes: 2s, error: down}, {}]}
  expect: {a: 0s..1s COMPLETED, q: "0s..2s FAULTED quorum-unreachable, 1m..1m1s COMPLETED"}

- name: messages and signals are neither lost nor doubled
  definition:
    - {forEach: {in: [p, q]}, publish: {channel: c, data: "${each.item}"}}
    - wait: go
      loop: 3
      select:
        - {subscribe: c, steps: [{step: use, action: x, data: "${channel}${signal}"}]}
        - {after: 1s, steps: [{step: empty, action: x}]}
  inputs: [{start: {key: K}}, {signal: {key: K, name: go, data: "!"}}, {at: 1m, retry: {key: K}}]
  work: {use: [{error: down}, {}]}
  expect: {case: "0s..1s FAULTED error, 1m..1m4s COMPLETED"}
  calls: {use: [{input: p!}, {input: p!}, {input: q!}], empty: [{}]}

- name: an action whose message could not be sent is not done again
  definition: [{step: a, action: x, publish: {channel: c, data: "${result.a.absent}"}}]
  inputs: *retried
  expect: {a: "0s..1s FAULTED error, 1m..1m FAULTED error"}
  calls: {a: [{}]}

- name: a branch that has done something is gone back into
  definition:
    - select:
        - {wait: go, steps: [{step: other, action: x}]}
        - {after: 1s, steps: [{step: a, action: x, signal: go}, {step: b, action: x}]}
  inputs: *retried
  work: {b: [{error: down}, {}]}
  expect: {other: "1s SKIPPED, 1m SKIPPED", b: "2s..3s FAULTED error, 1m..1m1s COMPLETED"}

- name: after a deadline there is a new one, and no permit is missing
  definition:
    timeout: 5s
    steps: [{parallel: [{step: a, action: x, mutex: m}, {step: b, action: x, mutex: m}, {step: c, action: x, mutex: m}]}]
  inputs: *retried
  work: {b: [{hangs: true}, {}]}
  expect: {a: 0s..1s COMPLETED, c: "0s..5s FAULTED deadline, 1m..1m2s COMPLETED"}
  calls: {c: [{deadline: "2027-01-04T09:01:05.000Z"}]}
