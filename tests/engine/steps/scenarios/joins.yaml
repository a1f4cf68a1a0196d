- name: a barrier waits for every end, and stands in for the failures of its own parallel
  definition:
    - parallel:
        - {step: a, action: x}
        - {step: b, action: x}
        - {step: c, action: x}
        - {step: d, action: x, when: "false"}
        - {step: join, barrier: {await: [c, b, a, d]}}
  work: {a: {takes: 2s}, b: {error: boom}, c: {reject: no}}
  expect: {join: 0s..2s COMPLETED, case: 0s..2s COMPLETED}
  outputs: {join: {completed: [a], failed: [c, b]}}
  causes: {join: a}

- name: a barrier does not stand in for a block around the step
  definition:
    - parallel:
        - block: [{step: a, action: x}, {step: b, action: x}]
        - {step: join, barrier: {await: [b]}}
  work: {a: {error: boom}}
  expect: {b: 1s SKIPPED, join: 0s..1s COMPLETED, case: 0s..1s FAULTED error}

- name: the timeouts of a barrier and a quorum name what is missing, and leave it alone
  definition:
    - parallel:
        - {step: fast, action: x}
        - {step: slow, action: x}
        - {step: join, barrier: {await: [fast, slow], timeout: 2s}}
        - {step: q, quorum: {of: [fast, slow], timeout: 3s}}
  work: {slow: {takes: 5s}}
  expect: {join: 0s..2s FAULTED deadline, q: 0s..3s FAULTED deadline, slow: 0s..5s COMPLETED}
  errors: {join: exceeded deadline waiting for the barrier on slow, q: "a quorum of 2, on slow"}
  quorums: {q: {required: 2, of: 2, completed: 1, lost: 0}}

- name: a quorum keeps its stragglers by default, and waits for a mandatory member
  definition: &mandatory
    - parallel:
        - {step: a, action: x}
        - {step: b, action: x}
        - {step: c, action: x}
        - {step: q, quorum: {of: [a, b, c], required: 1, mandatory: [b]}}
  work: {b: {takes: 2s}, c: {takes: 3s, error: late}}
  expect: {q: 0s..2s COMPLETED, c: 0s..3s FAULTED error, case: 0s..3s COMPLETED}
  outputs: {q: {completed: [a, b], failed: []}}

- name: a lost mandatory member makes it unreachable
  definition: *mandatory
  work: {b: {takes: 2s, reject: no}, c: {takes: 3s}}
  expect: {q: 0s..2s FAULTED quorum-unreachable, c: 0s..3s COMPLETED, case: 0s..3s FAULTED quorum-unreachable}
  causes: {q: b}

- name: with agreeOn only equal answers count
  definition: &agree
    - parallel:
        - {step: a, action: x}
        - {step: b, action: x}
        - {step: c, action: x}
        - {step: q, quorum: {of: [a, b, c], required: 2, agreeOn: .v}}
  work: {a: {output: {v: 1}}, b: {output: {v: 2}}, c: {takes: 2s, output: {v: 1}}}
  expect: {q: 0s..2s COMPLETED}
  outputs: {q: {completed: [a, c], failed: []}}

- name: an agreeOn that raises faults the quorum
  definition: *agree
  work: {a: {output: [1]}}
  expect: {q: 0s..1s FAULTED error}

- name: cancelling a step ends the running steps in it, and runs no finally
  definition:
    - parallel:
        - {step: a, action: x}
        - step: b
          try: [{step: now, action: x}, {step: next, action: x}]
          finally: [{step: tidy, action: x}]
        - {step: q, quorum: {of: [a, b], required: 1, onThresholdReached: CANCEL}}
  work: {now: {hangs: true}}
  expect:
    {b: 0s..1s CANCELLED quorum-met, now: 0s..1s CANCELLED scope-ended, next: 1s SKIPPED, tidy: 1s SKIPPED,
     case: 0s..1s COMPLETED}
  causes: {b: a}

- name: a member that is not reached yet is cancelled, and those in it are skipped
  definition:
    - parallel:
        - {step: a, action: x}
        - block: [{step: slow, action: x}, {step: b, block: [{step: inner, action: x}]}]
        - quorum: {of: [a, b], required: 1, onThresholdReached: CANCEL}
  work: {slow: {takes: 5s}}
  expect: {b: 1s CANCELLED quorum-met, inner: 1s SKIPPED, slow: 0s..5s COMPLETED, case: 0s..5s COMPLETED}

- name: a member due to be cancelled does not act on the permit, signal or message that its rival frees
  definition:
    - parallel:
        - {step: a, action: x, mutex: m, signal: go, publish: {channel: c}}
        - {step: b, action: x, mutex: m}
        - {step: c, action: x, wait: go}
        - {step: d, select: [{subscribe: c, steps: [{action: x}]}]}
        - {step: other, select: [{subscribe: c}]}
        - quorum: {of: [a, b, c, d], required: 1, onThresholdReached: CANCEL}
  expect: {b: 0s..1s CANCELLED quorum-met, other: 0s..1s COMPLETED, case: 0s..1s COMPLETED}
  calls: {b: [], c: [], d: []}

- name: a member is spared until the other quorum is decided, reached or not
  definition: &spared
    - parallel:
        - {step: a, action: x}
        - {step: b, action: x}
        - {step: c, action: x}
        - quorum: {of: [a, b], required: 1, onThresholdReached: CANCEL}
        - block:
            - {step: first, action: x}
            - {step: q, quorum: {of: [b, c], required: 1, agreeOn: "."}}
  work: {b: {hangs: true}, c: {takes: 3s}, first: {takes: 9s}}
  expect: {b: 0s..3s CANCELLED quorum-met, q: 9s..9s COMPLETED, case: 0s..9s COMPLETED}

- name: a member is spared until the other quorum is closed
  definition: *spared
  work: {b: {hangs: true}, c: {takes: 8s}, first: {takes: 4s, error: boom}}
  expect: {b: 0s..4s CANCELLED quorum-met, q: 4s SKIPPED}
  quorums: {q: {required: 1, of: 2, completed: 0, lost: 0}}

- name: a spared member may still complete
  definition: *spared
  work: {b: {takes: 2s}, c: {takes: 3s}}
  expect: {b: 0s..2s COMPLETED, q: 1s..2s COMPLETED}

- name: a barrier spares nobody
  definition:
    - parallel:
        - {step: a, action: x}
        - {step: b, action: x}
        - quorum: {of: [a, b], required: 1, onThresholdReached: CANCEL}
        - {step: join, barrier: {await: [a, b]}}
  work: {b: {hangs: true}}
  expect: {b: 0s..1s CANCELLED quorum-met, join: 0s..1s COMPLETED}
  outputs: {join: {completed: [a], failed: [b]}}

- name: a quorum with decorators cancels when it is reached, and then signals
  definition:
    - parallel:
        - {step: a, action: x}
        - {step: b, action: x}
        - {step: q, delay: 3s, retry: 2, signal: go, quorum: {of: [a, b], required: 1, onThresholdReached: CANCEL}}
        - {step: use, wait: go, action: e, data: "${signal.completed}"}
  work: {b: {hangs: true}, e: {echo: true}}
  expect: {q: 0s..3s COMPLETED, b: 0s..3s CANCELLED quorum-met}
  outputs: {use: [a]}
  quorums: {q: {required: 1, of: 2, completed: 1, lost: 0}}

- name: the on-error of an unnamed quorum handles its verdict, under no made-up name
  definition:
    - parallel:
        - {step: a, action: x}
        - quorum: {of: [a]}
          on-error: [{step: h, action: e, data: ["${error.reason}", "${error.step}"]}]
  work: {a: {error: boom}, e: {echo: true}}
  expect: {case: 0s..2s COMPLETED}
  outputs: {h: [quorum-unreachable, null]}

- name: a quorum outside a loop cancels the running pass of its member
  definition:
    - parallel:
        - {step: a, action: x}
        - {step: l, loop: 9, block: [{step: b, action: x}]}
        - quorum: {of: [a, b], required: 1, onThresholdReached: CANCEL}
  work: {a: {takes: 1500ms}}
  expect: {b: "0s..1s COMPLETED, 1s..1s500ms CANCELLED quorum-met", case: 0s..1s500ms COMPLETED}

- name: a quorum in a loop decides afresh on each pass
  definition:
    - loop: 2
      parallel:
        - {step: a, action: x}
        - {step: b, action: x}
        - quorum: {of: [a, b], required: 1, onThresholdReached: CANCEL}
  work: {a: [{}, {hangs: true}], b: {takes: 2s}}
  expect: {a: "0s..1s COMPLETED, 1s..3s CANCELLED quorum-met", b: "0s..1s CANCELLED quorum-met, 1s..3s COMPLETED"}
