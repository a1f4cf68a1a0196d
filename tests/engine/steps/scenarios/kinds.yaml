- name: a block goes in order and gives its last output, which a skipped step leaves alone
  definition:
    - step: all
      block:
        - {step: a, action: x, data: {n: 1}}
        - {step: b, action: e, data: [2]}
        - {step: c, action: x, when: "false"}
  work: {e: {echo: true}}
  expect: {a: 0s..1s COMPLETED, b: 1s..2s COMPLETED, c: 2s SKIPPED, all: 0s..2s COMPLETED, case: 0s..2s COMPLETED}
  outputs: {all: [2]}
  calls: {a: [{capability: x, input: {n: 1}, attempt: 1, deadline: null}], c: []}

- name: a block stops at the first failure
  definition: &stops
    - {step: all, block: [{step: a, action: x}, {step: b, block: [{step: c, action: x}]}]}
  work: {a: {error: boom}}
  expect: {all: 0s..1s FAULTED error, b: 1s SKIPPED, c: 1s SKIPPED, case: 0s..1s FAULTED error}
  errors: {all: boom, case: boom}

- name: a rejection stays a rejection on its way out
  definition: *stops
  work: {a: {reject: sanctioned}}
  expect: {a: 0s..1s REJECTED rejected, all: 0s..1s REJECTED rejected, b: 1s SKIPPED}

- name: a cancelled case takes its running and its pending steps
  definition: *stops
  inputs: [{start: {key: K}}, {at: 500ms, cancel: {key: K}}]
  expect: {a: 0s..500ms CANCELLED case-ended, c: 500ms CANCELLED case-ended, case: 0s..500ms CANCELLED}

- name: parallel gives its outputs in declaration order
  definition: &three
    - {step: all, parallel: [{step: a, action: x}, {step: b, action: x}, {step: c, action: x, when: "false"}]}
  work: {a: {takes: 3s, output: 1}, b: {output: false}}
  expect: {all: 0s..3s COMPLETED, c: 0s SKIPPED}
  outputs: {all: [1, false, null]}

- name: parallel waits for all, and fails as the first in the file did
  definition: *three
  work: {a: {takes: 3s, error: first}, b: {error: second}}
  expect: {b: 0s..1s FAULTED error, all: 0s..3s FAULTED error}
  errors: {all: first}

- name: empty lists complete at once
  definition: [{step: a, parallel: []}, {step: b, block: []}, {step: c, action: x, forEach: {in: []}}]
  expect: {a: 0s..0s COMPLETED, b: 0s..0s COMPLETED, c: 0s..0s COMPLETED}
  outputs: {a: [], b: null, c: []}

- name: if takes then for anything but false and null
  definition: &if
    - {if: "${params.v}", then: [{step: a, action: x}], else: [{step: b, action: x}]}
  inputs: [{start: {key: K, data: {v: 0}}}]
  expect: {a: 0s..1s COMPLETED, b: 0s SKIPPED}

- name: if takes else for null
  definition: *if
  inputs: [{start: {key: K, data: {v: null}}}]
  expect: {a: 0s SKIPPED, b: 0s..1s COMPLETED}

- name: a condition that raises faults its step, and takes no branch
  definition:
    - parallel:
        - {step: i, if: '"a" + 1', then: [{step: a, action: x}], else: [{step: b, action: x}]}
        - {step: w, when: '"a" + 1', action: x}
  expect: {i: 0s..0s FAULTED error, a: 0s SKIPPED, b: 0s SKIPPED, w: 0s FAULTED error}

- name: match knows equality, any-of, subsets, guards, null and a default
  definition:
    - step: each-one
      forEach: {in: [1, true, 1.0, b, {k: {n: 2, m: 3}}, {k: {n: 9}}, null, 0]}
      match: ${each.item}
      cases:
        - {pattern: 1, steps: [{action: e, data: one}]}
        - {pattern: [a, b], steps: [{action: e, data: letter}]}
        - {pattern: {k: {}}, guard: "${match.value.k.n} > 5", steps: [{action: e, data: big}]}
        - {pattern: {k: {n: [1, 2]}}, steps: [{action: e, data: "${match.value.k.m}"}]}
        - {pattern: null, steps: [{action: e, data: nothing}]}
        - default: [{action: e, data: other}]
  work: {e: {echo: true}}
  expect: {each-one: 0s..8s COMPLETED}
  outputs: {each-one: [one, other, one, letter, 3, big, nothing, other]}

- name: match with no fit completes
  definition: [{step: m, match: z, cases: [{pattern: a, steps: [{step: a, action: x}]}]}]
  expect: {m: 0s..0s COMPLETED, a: 0s SKIPPED}

- name: catch is skipped as soon as the body succeeds, and finally leaves the output alone
  definition: &try
    - step: t
      try: [{step: outer, block: [{step: a, action: x}]}]
      catch: [{step: c, action: e, data: "${error}"}]
      finally: [{step: f, action: x}]
  work: {a: {output: 1}}
  expect: {c: 1s SKIPPED, f: 1s..2s COMPLETED, t: 0s..2s COMPLETED}
  outputs: {t: 1}

- name: a catch replaces the failure, and sees the innermost named step
  definition: *try
  work: {a: {error: boom}, c: {echo: true}}
  expect: {f: 2s..3s COMPLETED, t: 0s..3s COMPLETED}
  outputs: {t: {message: boom, reason: error, step: a}}

- name: the failure of a catch stands after finally
  definition: *try
  work: {a: {error: boom}, c: {error: worse}}
  expect: {f: 2s..3s COMPLETED, t: 0s..3s FAULTED error}
  errors: {t: worse}

- name: the failure of finally wins
  definition: *try
  work: {a: {error: boom}, c: {error: worse}, f: {error: worst}}
  expect: {t: 0s..3s FAULTED error}
  errors: {t: worst}

- name: fail passes a failure on, as the named step around it
  definition:
    - try:
        - {step: inner, try: [{fail: first}], catch: [{fail: "undone: ${error.message}"}]}
      catch: [{step: report, action: e, data: ["${error.step}", "${error.message}"]}]
  work: {e: {echo: true}}
  expect: {inner: 0s..0s FAULTED error, case: 0s..1s COMPLETED}
  outputs: {report: [inner, "undone: first"]}

- name: a gate holds a step's action, and its retry keeps the approval
  definition:
    spec:
      actionGates: [{actionType: pay, candidateUsers: [u1]}]
      steps: [{step: pay, action: x, retry: 2}]
    name: example
  inputs: [{start: {key: K}}, {at: 5s, vote: {key: K, item: pay, voter: u1, outcome: approve}}]
  work: {pay: [{propose: {type: pay}}, {error: busy}, {output: paid}]}
  expect: {pay: 0s..8s COMPLETED}
  outputs: {pay: paid}

- name: a deadline withdraws a gate
  definition:
    spec:
      actionGates: [{actionType: pay}]
      steps: [{step: pay, action: x, timeout: 5s}]
    name: example
  inputs: [{start: {key: K}}]
  work: {pay: {propose: {type: pay}}}
  expect: {pay: 0s..5s FAULTED deadline}
  errors: {pay: waiting for the approval}

- name: a remote capability's retry and timeout apply in a step
  definition:
    spec:
      capabilities: [{name: far, remote: true, retry: 2, timeout: 5s}]
      steps: [{step: a, action: far}]
    name: example
  work: {far: [{error: busy}, {hangs: true}]}
  expect: {a: 0s..5s FAULTED deadline}
  calls: {a: [{attempt: 1, deadline: "2027-01-04T09:00:05.000Z"}, {attempt: 2, deadline: "2027-01-04T09:00:05.000Z"}]}
