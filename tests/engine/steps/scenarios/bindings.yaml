- name: the last output is merged, and params follow the context
  definition:
    bindings:
      - {name: other, capability: x, on: &start {scopeActivated: {}}}
      - {name: b, on: *start, steps: [{delay: 2s}, {action: e, data: {seen: "${params.n}"}}]}
      - {name: next, capability: e, on: *start, requires: {bindings: [b]}}
  work: {other: {output: {n: 1}}, e: {echo: true}}
  expect: {b: 0s..3s COMPLETED}
  outputs: {next: {n: 1, seen: 1}}

- name: a binding that never starts skips its steps, and a cancelled one ends them
  definition:
    bindings:
      - {name: fast, capability: x, on: *start}
      - {name: idle, on: {cloudEvent: never}, steps: [{step: a, action: x}]}
      - {name: slow, on: *start, steps: [{step: a, wait: go}, {step: b, action: x}]}
      - {name: gate, capability: x, on: *start, requires: {bindings: [fast, idle, slow], atLeast: 1, onThresholdReached: CANCEL}}
  expect: {idle/a: 1s SKIPPED, slow/a: 0s..1s CANCELLED scope-ended, slow/b: 1s SKIPPED, slow: 0s..1s CANCELLED quorum-met}

- name: a projection that raises skips the steps
  definition:
    bindings: [{name: b, on: *start, inputProjectionOverride: 'error("bad")', steps: [{step: a, action: x}]}]
  expect: {b: 0s..0s FAULTED error, b/a: 0s SKIPPED}

- name: a binding's retry runs its steps again
  definition:
    bindings: [{name: b, on: *start, retry: 2, steps: [{step: a, action: x}]}]
  work: {x: [{error: busy}, {}]}
  expect: {b: 0s..3s COMPLETED, b/a: "0s..1s FAULTED error, 2s..3s COMPLETED"}

- name: the case's timeout is seen by a step, and cancels it
  definition:
    timeout: 5s
    bindings: [{name: b, on: *start, timeout: 1m, steps: [{step: a, action: x, timeout: 9s}]}]
  work: {x: {hangs: true}}
  expect: {b/a: 0s..5s CANCELLED case-ended, case: 0s..5s FAULTED deadline}
  calls: {b/a: [{deadline: "2027-01-04T09:00:05.000Z"}]}

- name: the runs of a fan-out start in order, each with its own mutex, and all hear a signal
  definition:
    bindings:
      - name: b
        on: *start
        forEach: {in: '["p", "q"]'}
        steps: [{action: first, mutex: m, data: "${each.index}"}, {step: a, wait: go, action: e, data: "${each.item}"}]
  inputs: [{start: {key: K}}, {at: 5s, signal: {key: K, name: go}}]
  work: {e: {echo: true}}
  expect: {"b[0]/a": 1s..6s COMPLETED, "b[1]/a": 1s..6s COMPLETED}
  outputs: {b: [p, q]}

- name: a signal reaches the runs that a met fan-out left open
  definition:
    bindings:
      - {name: b, on: *start, forEach: {in: "[0, 1]", atLeast: 1}, steps: [{when: "${each.item} == 1", wait: go}]}
  inputs: [{start: {key: K}}, {at: 5s, signal: {key: K, name: go}}]
  expect: {b: 0s..0s COMPLETED, "b[1]": 0s..5s COMPLETED}

- name: a fan-out's run that is due to be cancelled does not act
  definition:
    bindings:
      - name: b
        on: *start
        forEach: {in: "[0, 1]", atLeast: 1, onThresholdReached: CANCEL}
        steps: [{step: a, when: "${each.item} == 1", action: x}]
  expect: {"b[1]": 0s..0s CANCELLED quorum-met}
  calls: {"b[1]/a": []}

- name: each run of a repeatable binding has its own event, signals and channels
  definition:
    bindings:
      - name: b
        on: {cloudEvent: {type: order, as: order}}
        repeatable: true
        steps:
          - {step: stale, select: [{wait: s}, {subscribe: c}, {after: 2s}]}
          - {signal: s, publish: {channel: c}}
          - {step: a, action: x, data: "${params.order}"}
  inputs: [{event: {type: order, subject: K, data: 1}}, {at: 1s, event: {type: order, subject: K, data: 2}}]
  work: {x: [{error: down}, {}]}
  expect: {b/stale: "0s..2s COMPLETED, 3s..5s COMPLETED"}
  calls: {b/a: [{input: 1, run: 1}, {input: 2, run: 2}]}

- name: steps whose output could not be merged are not done again by the retry command
  definition:
    bindings:
      - {name: b, on: *start, conflictResolverStrategy: FAIL, retry: 2, steps: [{step: a, action: x}]}
  inputs: [{start: {key: K, data: {n: 1}}}, {at: 1m, retry: {key: K}}]
  work: {x: {output: {n: 2}}}
  expect: {b: "0s..1s FAULTED error, 1m..1m FAULTED error", b/a: 0s..1s COMPLETED}

- name: the retry command keeps the completed steps of a fan-out's runs
  definition:
    bindings:
      - {name: b, on: *start, forEach: {in: "[0, 1]"}, steps: [{step: a, action: x}, {step: z, action: x}]}
  inputs: [{start: {key: K}}, {at: 1m, retry: {key: K}}]
  work: {"b[1]/z": [{error: down}, {}]}
  expect: {"b[0]/z": 1s..2s COMPLETED, "b[1]/a": 0s..1s COMPLETED, "b[1]/z": "1s..2s FAULTED error, 1m..1m1s COMPLETED"}

- name: a deadlock is found in the turn of another binding's cascade
  definition:
    bindings:
      - {name: lost, on: *start, steps: [{fail: boom}]}
      - {name: gate, capability: x, on: *start, requires: {bindings: [lost]}}
      - name: b
        on: *start
        steps: [{parallel: [{mutex: m, barrier: {await: [a]}}, {step: a, mutex: m, action: x}]}]
  expect: {b: 0s..0s FAULTED error}
  errors: {b: deadlock}
