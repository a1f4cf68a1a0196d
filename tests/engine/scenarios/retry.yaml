- name: what faulted runs again, and what completed is kept
  definition: &chain
    bindings:
      - {name: a, capability: work, on: &start {scopeActivated: {}}}
      - {name: b, capability: work, on: *start}
      - {name: gate, capability: work, on: {cloudEvent: go}, requires: {bindings: [a, b]}}
  inputs: [event: {type: go, subject: K}, {at: 10s, retry: {key: K}}, {at: 20s, retry: {key: K}}]
  work: {a: {output: {a: 1}}, b: [{takes: 2s, error: down}, {output: {b: 2}}]}
  expect:
    a: 0s..1s COMPLETED
    b: 0s..2s FAULTED error, 10s..11s COMPLETED
    gate: 2s FAULTED quorum-unreachable, 11s..12s COMPLETED
    case: 0s..2s FAULTED quorum-unreachable, 10s..12s COMPLETED
  calls: {b: [{run: 1}, {run: 2, input: {go: null, a: 1}}], gate: [{results: {a: {a: 1}, b: {b: 2}}}]}
  quorums: {gate: {required: 2, of: 2, completed: 2, lost: 0}}
  refused: [only a FAULTED]

- name: an event that came after its binding had faulted is not waited for again
  definition: *chain
  inputs: [start: {key: K}, {at: 2s, event: {type: go, subject: K}}, {at: 10s, retry: {key: K}}]
  work: {a: {takes: 3s}, b: [{error: down}, {}]}
  expect: {gate: "1s FAULTED quorum-unreachable, 11s..12s COMPLETED"}

- name: an event that the faulted case refused counts when it is sent again
  definition: *chain
  inputs:
    - start: {key: K}
    - {at: 5s, event: &go {type: go, subject: K, source: /s, id: "1"}}
    - {at: 5s, event: *go}
    - {at: 10s, retry: {key: K}}
    - {at: 15s, event: *go}
    - {at: 20s, event: *go}
  work: {b: [{takes: 2s, error: down}, {}]}
  expect: {gate: "2s FAULTED quorum-unreachable, 15s..16s COMPLETED"}
  refused: [ended as FAULTED]

- name: a rejection stands
  definition: *chain
  inputs: [event: {type: go, subject: K}, {at: 10s, retry: {key: K}}]
  work: {b: {takes: 2s, reject: sanctioned}}
  expect:
    b: 0s..2s REJECTED rejected
    gate: 2s FAULTED quorum-unreachable, 10s FAULTED quorum-unreachable
    case: 0s..2s FAULTED quorum-unreachable, 10s..10s FAULTED quorum-unreachable

- name: there may be nothing to retry
  definition: {bindings: [{name: a, capability: work, on: *start}]}
  inputs: [start: {key: K}, {at: 5s, retry: {key: K}}]
  work: {a: {reject: no}}
  expect: {case: 0s..1s FAULTED rejected}
  refused: [nothing in the case]

- name: a retry may follow its cascade at the same instant
  definition:
    bindings:
      - {name: a, capability: work, on: {cloudEvent: t}, when: .t + 1}
      - {name: gate, capability: work, on: *start, requires: {bindings: [a]}}
  inputs: [event: {type: t, subject: K, data: text}, retry: {key: K}]
  expect: {gate: "0s FAULTED quorum-unreachable, 0s FAULTED quorum-unreachable"}

- name: a case that timed out gets its time again
  definition:
    timeout: 10s
    milestones: [{name: halfway, condition: .half}]
    bindings: [{name: a, capability: work, on: *start}, {name: b, on: {cloudEvent: t}}]
  inputs: [start: {key: K}, {at: 1m, retry: {key: K}}]
  work: {a: [{hangs: true}, {output: {half: true}}]}
  expect:
    a: 0s..10s CANCELLED case-ended, 1m..1m1s COMPLETED
    b: 10s CANCELLED case-ended, 1m10s CANCELLED case-ended
    halfway: 10s CANCELLED case-ended, 1m1s COMPLETED
    case: 0s..10s FAULTED deadline, 1m..1m10s FAULTED deadline
  calls: {a: [{}, {deadline: "2027-01-04T09:01:10.000Z"}]}

- name: after the enforcer, the next tick is the deadline, and a past cut-off does not strike twice
  definition:
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: cut-off, capability: deadline-enforcer, on: {schedule: {at: '"2027-01-04T09:00:30Z"'}}}
      - {name: hourly, capability: deadline-enforcer, on: {schedule: {cron: "0 * * * *"}}}
  inputs: [start: {key: K}, {at: 90m, retry: {key: K}}, {at: 3h30m, retry: {key: K}}]
  work: {a: [{hangs: true}, {hangs: true}, {}]}
  expect: {a: "0s..30s FAULTED deadline, 1h30m..2h FAULTED deadline, 3h30m..3h30m1s COMPLETED"}

- name: a quorum that was met still cancels what it does not need
  definition:
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: c, capability: work, on: *start}
      - name: gate
        capability: work
        on: *start
        timeout: 5s
        requires: {bindings: [a, b, c], atLeast: 1, onThresholdReached: CANCEL}
  inputs: [start: {key: K}, {at: 10s, retry: {key: K}}]
  work: {a: {error: x}, b: {takes: 2s}, c: {hangs: true}, gate: [{hangs: true}, {}]}
  expect:
    a: 0s..1s FAULTED error, 10s CANCELLED quorum-met
    c: 0s..2s CANCELLED quorum-met
    gate: 2s..7s FAULTED deadline, 10s..11s COMPLETED

- name: a compound runs again with the members that it lost
  definition:
    compounds: [{name: stage, scopedBindings: [a, b, c], planningStrategy: sequential}]
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: c, capability: work, on: *start}
  inputs: [start: {key: K}, {at: 10s, retry: {key: K}}]
  work: {b: [{error: x}, {}]}
  expect:
    a: 0s..1s COMPLETED
    c: 2s CANCELLED scope-ended, 11s..12s COMPLETED
    stage: 0s..2s FAULTED quorum-unreachable, 10s..12s COMPLETED

- name: a member that outlived its compound runs again too
  definition:
    compounds: [{name: race, scopedBindings: [a, b], completionSemantics: firstWins}]
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: gate, capability: work, on: *start, requires: {bindings: [b]}}
  inputs: [start: {key: K}, {at: 10s, retry: {key: K}}]
  work: {b: [{takes: 2s, error: x}, {}]}
  expect: {race: 0s..1s COMPLETED, case: "0s..2s FAULTED quorum-unreachable, 10s..12s COMPLETED"}

- name: a fan-out keeps its elements and its completed runs
  definition:
    bindings: [{name: pay, capability: work, on: *start, forEach: {in: .payees}}]
  inputs:
    - start: {key: K, data: {payees: [p, q]}}
    - update: {key: K, data: {payees: [q, r, p]}}
    - {at: 10s, retry: {key: K}}
  work: {"pay[0]": {output: 0}, "pay[1]": [{takes: 2s, error: x}, {output: 1}]}
  expect: {"pay[0]": 0s..1s COMPLETED, "pay[2]": PENDING, pay: "0s..2s FAULTED quorum-unreachable, 10s..11s COMPLETED"}
  calls: {"pay[1]": [{item: q}, {item: q}]}
  outputs: {pay: [0, 1]}

- name: a repeatable binding takes up its firing and then its queue
  definition:
    timeout: 5s
    bindings: [{name: book, on: {cloudEvent: t}, capability: work, repeatable: true}]
  inputs:
    - event: {type: t, subject: K, source: /s, id: a}
    - event: {type: t, subject: K, source: /s, id: b}
    - {at: 10s, retry: {key: K}}
  work: {book: [{hangs: true}, {}]}
  expect: {book: "0s..5s CANCELLED case-ended, 10s..11s COMPLETED, 11s..12s COMPLETED"}
  calls:
    book:
      - event: &first {specversion: "1.0", type: t, subject: K, source: /s, id: a}
      - event: *first
      - event: {<<: *first, id: b}

- name: the last run of a repeatable binding is retried with its event
  definition:
    timeout: 5s
    bindings: [{name: book, on: {cloudEvent: t}, capability: work, repeatable: true}]
  inputs: [event: *first, {at: 10s, retry: {key: K}}]
  work: {book: [{error: x}, {}]}
  expect: {book: "0s..1s FAULTED error, 10s..11s COMPLETED"}
  calls: {book: [{}, {event: *first}]}

- name: a child starts afresh, and an expired vote opens again
  definitions:
    parent:
      bindings:
        - {name: kid, on: *start, subCase: {name: child}}
        - {name: ask, on: *start, humanTask: {expiresIn: 5s, quorum: {instances: 2, required: 2}}}
    child: {bindings: [{name: job, capability: work, on: *start}]}
  inputs:
    - start: {key: K}
    - {at: 1s, vote: {key: K, item: ask, voter: u1, outcome: approve}}
    - {at: 10s, retry: {key: K}}
    - {at: 12s, vote: {key: K, item: ask, voter: u2, outcome: approve}}
    - {at: 13s, vote: {key: K, item: ask, voter: u1, outcome: approve}}
  work: {"parent/K/kid:job": {error: x}}
  expect: {"parent/K/kid/2:case": 10s..11s COMPLETED, ask: "0s..5s FAULTED deadline, 10s..13s COMPLETED"}
