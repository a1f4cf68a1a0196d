- name: a fired trigger waits for its guard, and a guard that raises faults
  definition:
    bindings:
      - {name: a, capability: work, on: {cloudEvent: go}, when: .limit != null and .limit + 0 > 5}
  inputs:
    - event: {type: go, subject: K}
    - event: {type: go, subject: L}
    - {at: 1s, update: {key: K, data: {limit: 2}}}
    - {at: 2s, update: {key: K, data: {limit: 6}}}
    - {at: 2s, update: {key: L, data: {limit: text}}}
  expect: {a: 2s..3s COMPLETED, "L:a": 2s FAULTED error}

- name: a context change that has fired stays fired when its filter stops holding
  definition:
    bindings:
      - {name: a, capability: work, on: {contextChange: {filter: .n == 1}}, when: .go}
  inputs:
    - start: {key: K}
    - start: {key: L, data: {go: true}}
    - {at: 1s, update: {key: K, data: {n: 1}}}
    - {at: 2s, update: {key: K, data: {n: 2, go: true}}}
  expect: {a: 2s..3s COMPLETED, "L:a": PENDING}

- name: events queue for a repeatable binding, each with its own run
  definition:
    bindings:
      - {name: book, capability: work, repeatable: true, on: {cloudEvent: {type: fill, as: fill}}}
      - {name: close, on: {cloudEvent: closed}}
  inputs:
    - event: {type: fill, subject: K, id: f1, source: /s, data: 1}
    - event: {type: fill, subject: K, id: f2, source: /s, data: 2}
    - event: {type: fill, subject: K, id: f2, source: /s, data: 2}
    - event: {type: fill, subject: K, id: f3, source: /s, data: 3}
    - {at: 7s, event: {type: fill, subject: K, id: f4, source: /s, data: 4}}
    - {at: 9s, event: {type: closed, subject: K}}
  work: {book: [{}, {error: x}, {}]}
  expect:
    book: 0s..1s COMPLETED, 1s..2s FAULTED error, 2s..3s COMPLETED, 7s..8s COMPLETED
    case: 0s..9s COMPLETED
  calls:
    book:
      - {run: 1, event: {specversion: "1.0", type: fill, subject: K, id: f1, source: /s, data: 1}}
      - {run: 2, event: {specversion: "1.0", type: fill, subject: K, id: f2, source: /s, data: 2}}
      - {run: 3, event: {specversion: "1.0", type: fill, subject: K, id: f3, source: /s, data: 3}}
      - {run: 4}

- name: events queue behind a guard too
  definition:
    bindings:
      - {name: open, on: {cloudEvent: opened}}
      - {name: note, on: {cloudEvent: fill}, repeatable: true, requires: {bindings: [open]}}
  inputs:
    - event: {type: fill, subject: K, data: 1}
    - event: {type: fill, subject: K, data: 2}
    - {at: 4s, event: {type: opened, subject: K}}
  expect: {note: "4s..4s COMPLETED, 4s..4s COMPLETED", case: 0s..4s COMPLETED}
  outputs: {note: 2}

- name: every firing of a repeatable binding faults once its quorum is unreachable
  definition:
    bindings:
      - {name: open, capability: work, on: &start {scopeActivated: {}}}
      - {name: stay, capability: work, on: *start}
      - {name: note, on: {cloudEvent: fill}, repeatable: true, requires: {bindings: [open]}}
  inputs:
    - event: {type: fill, subject: K}
    - event: {type: fill, subject: K}
    - {at: 3s, event: {type: fill, subject: K}}
  work: {open: {error: x}, stay: {takes: 9s}}
  expect: {note: "1s FAULTED quorum-unreachable, 1s FAULTED quorum-unreachable, 3s FAULTED quorum-unreachable"}

- name: context changes coalesce, and neither its own output nor an equal value is a firing
  definition:
    bindings:
      - {name: sum, capability: work, repeatable: true, on: {contextChange: {}}}
  inputs:
    - start: {key: K}
    - {at: 1s, update: {key: K, data: {n: 1}}}
    - {at: 2s, update: {key: K, data: {n: 2}}}
    - {at: 20s, update: {key: K, data: {n: 2}}}
    - {at: 30s, update: {key: K, data: {n: 3}}}
  work: {sum: [{takes: 5s, output: {total: 0}}, {takes: 5s, output: {total: 2}}, {output: {total: 5}}]}
  expect: {sum: "0s..5s COMPLETED, 5s..10s COMPLETED, 30s..31s COMPLETED"}
  calls: {sum: [{input: {}}, {input: {n: 2, total: 0}}, {input: {n: 3, total: 2}}]}

- name: failing watchers do not fire each other for ever
  definition:
    bindings:
      - {name: a, capability: work, repeatable: true, on: {contextChange: {}}}
      - {name: b, capability: work, repeatable: true, on: {contextChange: {}}}
  work: {a: {error: x}, b: {takes: 5s, error: y}}
  expect: {a: "0s..1s FAULTED error, 5s..6s FAULTED error", b: "0s..5s FAULTED error, 5s..10s FAULTED error"}

- name: every counts from the start of the case, and ticks during a run coalesce
  definition:
    bindings:
      - {name: main, capability: work, on: *start}
      - {name: poll, capability: work, on: {schedule: {every: 10s}}}
  inputs: [{at: 3s, start: {key: K}}]
  work: {main: {takes: 45s}, poll: [{takes: 25s}, {}]}
  expect: {poll: "13s..38s COMPLETED, 38s..39s COMPLETED, 43s..44s COMPLETED", case: 3s..48s COMPLETED}

- name: a schedule runs once when a quorum names it or it says so
  definition:
    bindings:
      - {name: named, capability: work, on: {schedule: {every: 2s}}}
      - {name: once, capability: work, on: {schedule: {cron: "*/3 * * * * ?"}}, repeatable: false}
      - {name: gate, capability: work, on: *start, requires: {bindings: [named]}}
  work: {gate: {takes: 9s}}
  expect: {named: 2s..3s COMPLETED, once: 3s..4s COMPLETED, case: 0s..12s COMPLETED}

- name: cron fires after the start, once in a repeated hour, in its time zone
  definition:
    bindings:
      - {name: daily, capability: work, on: {schedule: {cron: "30 2 * * *", timezone: Europe/Berlin}}}
  start: "2027-10-30T00:30:00Z"
  until: 3d
  expect: {daily: "1d..1d1s COMPLETED, 2d1h..2d1h1s COMPLETED"}

- name: at is armed once it is not null, follows the context, and holds nothing open
  definition: &reminder
    bindings:
      - {name: main, on: {cloudEvent: done}}
      - {name: remind, capability: work, on: {schedule: {at: .due}}}
  inputs:
    - start: {key: K}
    - start: {key: L, data: {due: "2027-01-05T00:00:00Z"}}
    - {at: 1s, update: {key: K, data: {due: "2027-01-04T09:01:00Z"}}}
    - {at: 2s, update: {key: K, data: {due: "2027-01-04T11:05:00+02:00"}}}
    - {at: 6m, update: {key: K, data: {due: "2027-01-04T09:07:00Z"}}}
    - {at: 9m, event: {type: done, subject: L}}
  expect: {remind: 5m..5m1s COMPLETED, "L:remind": 9m CANCELLED case-ended, "L:case": 0s..9m COMPLETED}

- name: an at in the past fires at once, and one that is no timestamp faults
  definition: *reminder
  inputs:
    - start: {key: K, data: {due: "2020-01-01T00:00:00Z"}}
    - event: {type: done, subject: K}
    - start: {key: L, data: {due: tomorrow}}
  expect: {remind: 0s..0s CANCELLED case-ended, "L:remind": 0s FAULTED error}
  errors: {"L:remind": not a timestamp}

- name: a repeatable at fires once for each instant
  definition:
    bindings:
      - {name: remind, capability: work, repeatable: true, on: {schedule: {at: .due}}}
  inputs:
    - start: {key: K, data: {due: "2027-01-04T09:01:00Z"}}
    - {at: 5m, update: {key: K, data: {due: "2027-01-04T09:09:00Z"}}}
    - {at: 6m, update: {key: K, data: {due: "2027-01-04T09:02:00Z"}}}
  work: {remind: [{output: {due: "2027-01-04T09:02:00Z"}}, {}]}
  expect: {remind: "1m..1m1s COMPLETED, 2m..2m1s COMPLETED"}

- name: an at that keeps raising faults one run for each change
  definition:
    bindings:
      - {name: remind, capability: work, repeatable: true, on: {schedule: {at: 'getpath(["due"])'}}}
  inputs: [start: {key: K, data: {due: 5}}]
  expect: {remind: 0s FAULTED error, case: 0s.. RUNNING}

- name: the enforcer faults what runs or could, and leaves the rest to the cascade
  definition:
    bindings:
      - {name: runs, capability: work, on: *start}
      - {name: unfired, on: {cloudEvent: never}}
      - {name: done, capability: work, on: *start}
      - {name: met, capability: work, on: {cloudEvent: never}, requires: {bindings: [done]}}
      - {name: undecided, capability: work, on: *start, requires: {bindings: [runs]}}
      - {name: side, capability: work, on: *start, participation: COMPANION}
      - &limit {name: limit, capability: deadline-enforcer, on: {schedule: {every: 1m}}}
  work: {runs: {hangs: true}, side: {takes: 70s}}
  expect:
    runs: 0s..1m FAULTED deadline
    unfired: 1m FAULTED deadline
    met: 1m FAULTED deadline
    undecided: 1m FAULTED quorum-unreachable
    side: 0s..1m10s COMPLETED
    limit: 1m..1m COMPLETED
    case: 0s..1m10s FAULTED deadline
  causes: {undecided: runs}

- name: the enforcer reaches compounds, groups, votes and the runs that a fan-out left open
  definitions:
    parent:
      compounds: [{name: unentered, scopedBindings: [inner], entryCondition: .never}]
      bindings:
        - {name: inner, capability: work, on: *start}
        - {name: kid, on: *start, subCase: {name: child, groupId: kids}}
        - {name: ask, on: *start, humanTask: {}}
        - {name: each, capability: work, on: *start, forEach: {in: "[1, 2]", atLeast: 1}}
        - *limit
    child: {bindings: [{name: stuck, capability: work, on: *start}]}
  work: {stuck: {hangs: true}, "each[1]": {hangs: true}}
  expect:
    inner: 1m FAULTED deadline
    unentered: 1m FAULTED quorum-unreachable
    kids: 0s..1m FAULTED quorum-unreachable
    "parent/K/kid:case": 0s..1m CANCELLED
    ask: 0s..1m FAULTED deadline
    each: 0s..1s COMPLETED
    "each[1]": 0s..1m FAULTED deadline
    case: 0s..1m FAULTED deadline
  notices: {ask: [{verdict: null}, {verdict: withdrawn}]}

- name: an event that arrives at the deadline beats it
  definition:
    bindings: [{name: a, on: {cloudEvent: go}}, *limit]
  inputs: [start: {key: K}, {at: 1m, event: {type: go, subject: K}}]
  expect: {a: 1m..1m COMPLETED, case: 0s..1m COMPLETED}
