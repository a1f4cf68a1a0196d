- name: a loop is one item, and the steps in it have a run for each pass
  definition:
    - {step: l, loop: 3, block: [{step: a, action: x}, {step: b, action: e, data: "${result.a}"}]}
    - {step: after, action: e, data: "${result.b}"}
  work: {a: [{output: 1}, {output: 2}, {output: 3}], e: {echo: true}}
  expect: {l: 0s..6s COMPLETED, b: "1s..2s COMPLETED, 3s..4s COMPLETED, 5s..6s COMPLETED"}
  calls: {b: [{run: 1, input: 1}, {run: 2, input: 2}, {run: 3, input: 3}]}
  outputs: {l: 3, after: 3}

- name: until sees the named steps of its pass
  definition: &poll
    - {step: l, loop: {count: 3, until: "${result.a} == 2"}, block: [{step: a, action: x}]}
  work: {a: [{output: 1}, {output: 2}]}
  expect: {l: 0s..2s COMPLETED}

- name: count ends a loop whose until never holds
  definition: *poll
  expect: {l: 0s..3s COMPLETED}

- name: a failure ends a loop
  definition: *poll
  work: {a: [{output: 1}, {error: boom}]}
  expect: {l: 0s..2s FAULTED error}

- name: until alone gives up
  definition: [{step: l, loop: {until: "false"}, block: []}]
  expect: {l: 0s..0s FAULTED error}
  errors: {l: "1,000 passes"}

- name: a pass does not see the last pass's steps
  definition:
    - loop: 2
      block: [{step: early, action: e, data: "${result.late:-none}"}, {step: late, action: x}]
  work: {e: {echo: true}}
  expect: {case: 0s..4s COMPLETED}
  calls: {early: [{input: none}, {input: none}]}

- name: each element of a parallel forEach has its own steps and barrier
  definition:
    - step: all
      forEach: {in: [p, q], parallel: true}
      block:
        - parallel:
            - {step: w, action: e, data: "${each.item}"}
            - block: [{barrier: {await: [w]}}, {step: use, action: e, data: "${result.w}"}]
    - {step: after, action: e, data: "${result.use}"}
  work: {w: [{takes: 5s, echo: true}, {echo: true}], e: {echo: true}}
  expect: {all: 0s..6s COMPLETED}
  calls: {use: [{input: q}, {input: p}]}
  outputs: {all: [[p, p], [q, q]], after: q}

- name: a parallel forEach waits for all, and fails as its first failed element did
  definition: [{step: all, action: x, forEach: {in: [1, 2, 3], parallel: true}}]
  work: {x: [{takes: 2s, error: first}, {error: second}, {takes: 4s}]}
  expect: {all: 0s..4s FAULTED error}
  errors: {all: first}

- name: forEach in order stops at a failure
  definition: [{step: all, action: x, data: "${each.item}", forEach: {in: [1, 2, 3]}}]
  work: {x: [{}, {error: boom}]}
  expect: {all: 0s..2s FAULTED error}
  calls: {all: [{input: 1}, {input: 2}]}

- name: forEach needs a list
  definition: [{step: all, action: x, forEach: {in: "${params}"}}]
  expect: {all: 0s..0s FAULTED error}
  errors: {all: needs a list}

- name: a barrier outside a retry sees the last attempt only
  definition:
    - parallel:
        - {step: r, retry: 3, block: [{step: a, action: x}]}
        - {step: join, barrier: {await: [a]}}
  work: {a: [{error: busy}, {}]}
  expect: {a: "0s..1s FAULTED error, 2s..3s COMPLETED", r: 0s..3s COMPLETED, join: 0s..3s COMPLETED}
  outputs: {join: {completed: [a], failed: []}}
  calls: {a: [{attempt: 1, run: 1}, {attempt: 2, run: 2}]}

- name: retry backs off, up to its longest delay
  definition: [{step: a, action: x, retry: {max: 4, delay: 2s, backoff: exponential, maxDelay: 5s}}]
  work: {x: {error: busy}}
  expect: {a: 0s..15s FAULTED error}
  calls: {a: [{attempt: 1}, {attempt: 2}, {attempt: 3}, {attempt: 4}]}

- name: neither a permanent failure nor a rejection is tried again
  definition:
    - parallel:
        - {step: a, retry: 3, block: [{action: broken}]}
        - {step: b, retry: 3, block: [{action: refusing}]}
  work: {broken: {error: bad, permanent: true}, refusing: {reject: no}}
  expect: {a: 0s..1s FAULTED error, b: 0s..1s REJECTED rejected}

- name: on-error is inside the loop and outside the retry
  definition:
    - step: a
      action: x
      loop: 2
      retry: 2
      on-error: [{step: h, action: e, data: "${error.message}"}]
  work: {x: {error: busy}, e: {echo: true}}
  expect: {a: 0s..8s COMPLETED, h: "3s..4s COMPLETED, 7s..8s COMPLETED"}
  outputs: {a: busy}

- name: when is tested once, outside forEach and wait
  definition: [{step: a, when: "false", wait: go, forEach: {in: [1]}, block: [{step: b, action: x}]}]
  expect: {a: 0s SKIPPED, b: 0s SKIPPED, case: 0s..0s COMPLETED}
