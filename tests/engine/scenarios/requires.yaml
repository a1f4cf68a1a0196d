- name: the gate opens on the second member and the third runs on
  definition: &two-of-three
    bindings:
      - {name: a, capability: work, on: &start {scopeActivated: {}}}
      - {name: b, capability: work, on: *start}
      - {name: c, capability: work, on: *start}
      - {name: gate, capability: work, on: *start, requires: {bindings: [a, b, c], atLeast: 2}}
  work: {a: {output: {n: 1}}, b: {takes: 6s}, c: {takes: 2s, output: 3}}
  expect: {gate: 2s..3s COMPLETED, b: 0s..6s COMPLETED, case: 0s..6s COMPLETED}
  calls: {gate: [{results: {a: {n: 1}, c: 3}}]}
  quorums: {gate: {required: 2, of: 3, completed: 2, lost: 0}, a: null}

- name: a lost member is tolerated while the number can be reached
  definition: *two-of-three
  work: {a: {reject: no}, c: {takes: 4s}}
  expect: {a: 0s..1s REJECTED rejected, gate: 4s..5s COMPLETED, case: 0s..5s COMPLETED}
  calls: {gate: [{results: {b: {}, c: {}}}]}

- name: an unreachable quorum faults its owner and leaves the open member alone
  definition: *two-of-three
  work: {a: {error: down}, b: {takes: 7s}, c: {takes: 3s, reject: no}}
  expect: {gate: 3s FAULTED quorum-unreachable, b: 0s..7s COMPLETED, case: 0s..7s FAULTED quorum-unreachable}
  causes: {gate: c}
  errors: {gate: needs 2 of 3}
  quorums: {gate: {required: 2, of: 3, completed: 0, lost: 2}}

- name: all members are needed by default, and the cascade climbs through gates that never fired
  definition:
    bindings:
      - {name: top, capability: work, on: {cloudEvent: go}, requires: {bindings: [middle]}}
      - {name: middle, capability: work, on: {cloudEvent: go}, requires: {bindings: [a, b]}}
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
  work: {b: {takes: 2s, error: down}}
  expect:
    middle: 2s FAULTED quorum-unreachable
    top: 2s FAULTED quorum-unreachable
    case: 0s..2s FAULTED quorum-unreachable
  causes: {middle: b, top: middle, case: top}

- name: an event at the same instant does not overtake a cascade
  definition:
    bindings:
      - {name: check, on: {cloudEvent: checked}, succeedWhen: .ok}
      - {name: middle, capability: work, on: *start, requires: {bindings: [check]}}
      - {name: top, capability: work, on: *start, requires: {bindings: [middle]}}
  inputs:
    - event: {type: checked, subject: K, data: {ok: false}}
    - cancel: {key: K}
  expect: {top: 0s FAULTED quorum-unreachable, case: 0s..0s FAULTED quorum-unreachable}
  refused: [has ended as FAULTED]

- name: CANCEL takes members that run and members that wait, before the owner's trigger has fired
  definition: &cancelling
    bindings:
      - {name: fast, capability: work, on: *start}
      - {name: slow, capability: work, on: *start, timeout: 5s}
      - {name: absent, on: {cloudEvent: quoted}}
      - name: gate
        capability: work
        on: {cloudEvent: go}
        requires: {bindings: [fast, slow, absent], atLeast: 1, onThresholdReached: CANCEL}
  inputs:
    - start: {key: K}
    - {at: 3s, event: {type: quoted, subject: K}}
    - {at: 8s, event: {type: go, subject: K}}
    - {at: 20s, event: {type: quoted, subject: K}}
  work: {slow: {hangs: true}}
  expect:
    slow: 0s..1s CANCELLED quorum-met
    absent: 1s CANCELLED quorum-met
    gate: 8s..9s COMPLETED
    case: 0s..9s COMPLETED
  causes: {slow: fast, absent: fast}
  counted: {straggler_events: 2}

- name: a straggler that answers in the deciding instant is cancelled all the same
  definition: *cancelling
  expect: {fast: 0s..1s COMPLETED, slow: 0s..1s CANCELLED quorum-met}

- name: a member that the deciding change frees is not started
  definition:
    bindings:
      - {name: next, capability: work, on: *start, requires: {bindings: [first]}}
      - {name: first, capability: work, on: *start}
      - name: gate
        capability: work
        on: *start
        requires: {bindings: [first, next], atLeast: 1, onThresholdReached: CANCEL}
  expect: {next: 1s CANCELLED quorum-met, gate: 1s..2s COMPLETED}
  calls: {next: []}

- name: nor is it started when only a gate that is being cancelled would spare it
  definition:
    bindings:
      - {name: first, capability: work, on: *start}
      - {name: next, capability: work, on: *start, requires: {bindings: [first]}}
      - {name: last, capability: work, on: *start, requires: {bindings: [next]}}
      - name: gate
        capability: work
        on: *start
        requires: {bindings: [first, next, last], atLeast: 1, onThresholdReached: CANCEL}
  expect: {next: 1s CANCELLED quorum-met, last: 1s CANCELLED quorum-met, case: 0s..2s COMPLETED}
  calls: {next: []}

- name: a spared member starts, and completes for the gate that needs it
  definition:
    bindings:
      - {name: first, capability: work, on: *start}
      - {name: next, capability: work, on: *start, requires: {bindings: [first]}}
      - {name: last, capability: work, on: *start, requires: {bindings: [next]}}
      - name: gate
        capability: work
        on: *start
        requires: {bindings: [first, next], atLeast: 1, onThresholdReached: CANCEL}
  expect: {next: 1s..2s COMPLETED, last: 2s..3s COMPLETED, case: 0s..3s COMPLETED}

- name: sparing ends when the other quorum is met
  definition: &sparing
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: c, capability: work, on: *start}
      - {name: both, capability: work, on: *start}
      - name: eager
        capability: work
        on: *start
        requires: {bindings: [a, both], atLeast: 1, onThresholdReached: CANCEL}
      - name: patient
        capability: work
        on: *start
        requires: {bindings: [both, b, c], atLeast: 2, timeout: 10s}
  work: {both: {hangs: true}, b: {takes: 2s}, c: {takes: 5s}}
  expect: {both: 0s..5s CANCELLED quorum-met, patient: 5s..6s COMPLETED}

- name: sparing ends when the other quorum is unreachable
  definition: *sparing
  work: {both: {hangs: true}, b: {takes: 2s, error: x}, c: {takes: 3s, error: x}}
  expect: {both: 0s..3s CANCELLED quorum-met, patient: 3s FAULTED quorum-unreachable}

- name: sparing ends when the other quorum is closed
  definition: *sparing
  work: {both: {hangs: true}, c: {takes: 20s}}
  expect: {both: 0s..10s CANCELLED quorum-met, patient: 10s FAULTED deadline, case: 0s..20s FAULTED deadline}
  errors: {patient: "exceeded deadline waiting for both, c"}

- name: all quorums are decided before any cancels
  definition:
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: one, capability: work, on: *start, requires: {bindings: [a, b], atLeast: 1, onThresholdReached: CANCEL}}
      - {name: two, capability: work, on: *start, requires: {bindings: [a, b], atLeast: 1}}
  work: {b: {hangs: true}}
  expect: {b: 0s..1s CANCELLED quorum-met, one: 1s..2s COMPLETED, two: 1s..2s COMPLETED}

- name: a closed quorum cancels nothing
  definition:
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - name: gate
        capability: work
        on: *start
        requires: {bindings: [a, b], atLeast: 1, onThresholdReached: CANCEL, timeout: 2s}
  work: {a: {takes: 3s}, b: {takes: 4s}}
  expect: {gate: 2s FAULTED deadline, b: 0s..4s COMPLETED}

- name: the timeout runs from the trigger and covers the other guards
  definition:
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: gate, capability: work, on: {cloudEvent: go}, when: .open, requires: {bindings: [a], timeout: 5s}}
  inputs:
    - start: {key: K}
    - start: {key: L, data: {open: true}}
    - {at: 10s, event: {type: go, subject: K}}
    - {at: 10s, event: {type: go, subject: L}}
  work: {gate: {takes: 9s}}
  expect: {gate: 15s FAULTED deadline, "L:gate": 10s..19s COMPLETED}

- name: enough members are not enough without the mandatory one
  definition: &mandatory
    bindings:
      - {name: vital, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: c, capability: work, on: *start}
      - name: gate
        capability: work
        on: *start
        requires: {bindings: [vital, b, c], atLeast: 2, mandatory: [vital], onThresholdReached: CANCEL}
  work: {vital: {takes: 4s}}
  expect: {gate: 4s..5s COMPLETED}

- name: a lost mandatory member decides at once
  definition: *mandatory
  work: {vital: {error: x}, b: {takes: 2s}, c: {takes: 2s}}
  expect: {gate: 1s FAULTED quorum-unreachable, b: 0s..2s COMPLETED}
  errors: {gate: the mandatory member vital}

- name: only equal answers count together, and only those are the results
  definition: &agreeing
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: c, capability: work, on: *start}
      - {name: d, capability: work, on: *start}
      - {name: gate, capability: work, on: *start, requires: {bindings: [a, b, c, d], atLeast: 2, agreeOn: .say}}
  work:
    a: {output: {say: {x: 1, y: 2}}}
    b: {takes: 2s, output: {say: {x: true, y: 2}}}
    c: {takes: 3s, output: {say: {y: 2, x: 1.0}}}
    d: {takes: 9s}
  expect: {gate: 3s..4s COMPLETED}
  calls: {gate: [{results: {a: {say: {x: 1, y: 2}}, c: {say: {x: 1, y: 2}}}}]}

- name: agreement is unreachable when no answer can get there
  definition: *agreeing
  work: {a: {output: {say: 1}}, b: {output: {say: 2}}, c: {output: {say: 3}}, d: {takes: 2s, error: x}}
  expect: {gate: 2s FAULTED quorum-unreachable}
  errors: {gate: must agree}

- name: an agreeOn that raises faults the owner
  definition: *agreeing
  work: {a: {output: text}, b: {takes: 2s}, c: {takes: 2s}, d: {takes: 2s}}
  expect: {gate: 1s FAULTED error, case: 0s..2s FAULTED error}

- name: results are those that stood when the binding started, on every attempt
  definition:
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: gate, capability: work, on: *start, retry: {max: 2, delay: 3s}, requires: {bindings: [a, b], atLeast: 1}}
  work: {b: {takes: 3s, output: {late: true}}, gate: [{error: x}, {}]}
  expect: {gate: 1s..6s COMPLETED}
  calls: {gate: [{results: {a: {}}, input: {}}, {results: {a: {}}, input: {}}]}

- name: events are members, and each counts once
  definition:
    bindings:
      - {name: east, on: {cloudEvent: {type: reading, source: /east, as: east}}}
      - {name: west, on: {cloudEvent: {type: reading, source: /west, as: west}}}
      - {name: gate, capability: work, on: *start, requires: {bindings: [east, west]}}
  inputs:
    - event: {type: reading, source: /east, subject: K, data: {t: 20}}
    - {at: 1s, event: {type: reading, source: /east, subject: K, data: {t: 21}}}
    - {at: 2s, event: {type: reading, source: /west, subject: K, data: {t: 9}}}
  expect: {east: 0s..0s COMPLETED, gate: 2s..3s COMPLETED}
  calls: {gate: [{results: {east: {t: 20}, west: {t: 9}}, input: {east: {t: 20}, west: {t: 9}}}]}
  refused: [already started]

- name: a failure that only a companion's quorum names still faults the case
  definition:
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: side, capability: work, on: *start, participation: COMPANION, requires: {bindings: [a, b], atLeast: 1}}
  work: {a: {error: broken}}
  expect: {side: 1s..2s COMPLETED, case: 0s..2s FAULTED error}
  errors: {case: "a: broken"}
