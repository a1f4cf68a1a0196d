- name: mutexes taken in opposite orders fault the cycle, and a bystander goes on
  definition:
    - parallel: &cycle
        - &ab {mutex: m, block: [{action: x}, {step: a, mutex: n, action: x}]}
        - &ba {mutex: n, block: [{action: x}, {step: b, mutex: m, action: x}]}
        - {step: bystander, mutex: m, action: x}
  expect: {a: 1s..1s FAULTED error, b: 1s..1s FAULTED error, bystander: 0s..2s COMPLETED}
  errors: {a: a holds m and waits for a permit of n, b: b holds n and waits for a permit of m}

- name: a timeout around the whole cycle is no reason to wait
  definition: {timeout: 1h, steps: [{timeout: 1m, parallel: *cycle}]}
  expect: {a: 1s..1s FAULTED error}
  errors: {a: deadlock}

- name: a timeout that can break the cycle is waited for
  definition: [{parallel: [{<<: *ab, timeout: 5s, on-error: []}, *ba]}]
  expect: {a: 1s..5s FAULTED deadline, b: 1s..6s COMPLETED, case: 0s..6s COMPLETED}

- name: work that can break the cycle is waited for
  definition:
    - parallel:
        - *ab
        - *ba
        - {step: c, action: x}
        - quorum: {of: [a, c], required: 1, onThresholdReached: CANCEL}
  work: {c: {takes: 5s}}
  expect: {a: 1s..5s CANCELLED quorum-met, b: 1s..6s COMPLETED, case: 0s..6s COMPLETED}

- name: a signal that may still come is waited for
  definition: [{parallel: [*ab, *ba, {wait: go}]}]
  inputs: [{start: {key: K}}, {at: 1h, signal: {key: K, name: go}}]
  expect: {a: 1s..1h FAULTED error}

- name: a cycle through a barrier is named
  definition:
    - parallel:
        - {step: join, mutex: m, barrier: {await: [b]}}
        - {step: b, mutex: m, action: x}
  expect: {join: 0s..0s FAULTED error, b: 0s..0s FAULTED error}
  errors: {b: join holds m and waits for the barrier on b, join: b waits for a permit of m}

- name: a subscriber with no publisher left is faulted, which frees the barrier on it
  definition:
    - parallel:
        - {publish: {channel: c}, when: "false"}
        - {step: s, select: [{subscribe: c}]}
        - {step: join, barrier: {await: [s]}}
  expect: {s: 0s..0s FAULTED error, join: 0s..0s COMPLETED, case: 0s..0s COMPLETED}
  errors: {s: waits for the channel c}

- name: a subscriber with a deadline waits until then
  definition: [{step: s, timeout: 5s, select: [{subscribe: c}]}]
  expect: {s: 0s..5s FAULTED deadline}
