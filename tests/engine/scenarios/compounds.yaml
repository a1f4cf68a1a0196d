- name: all is the default, and members wait for the entry condition
  definition: &staged
    compounds: [{name: stage, scopedBindings: [a, b], entryCondition: .ready != null and .ready + 0 > 0}]
    bindings:
      - {name: a, capability: work, on: &start {scopeActivated: {}}}
      - {name: b, capability: work, on: {cloudEvent: go}}
  inputs: [event: {type: go, subject: K}, {at: 4s, update: {key: K, data: {ready: 1}}}]
  work: {b: {takes: 2s}}
  expect: {stage: 4s..6s COMPLETED, a: 4s..5s COMPLETED, b: 4s..6s COMPLETED}
  quorums: {stage: {required: 2, of: 2, completed: 2, lost: 0}}

- name: an entry condition that raises faults the compound
  definition: *staged
  inputs: [start: {key: K, data: {ready: text}}]
  expect: {stage: 0s FAULTED error, a: 0s CANCELLED scope-ended, case: 0s..0s FAULTED error}

- name: KEEP leaves running participants, and takes pending members and companions
  definition:
    compounds:
      - name: race
        scopedBindings: {a: PARTICIPANT, b: PARTICIPANT, idle: PARTICIPANT, side: COMPANION, poll: COMPANION}
        completionSemantics: firstWins
    bindings: &racers
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: idle, on: {cloudEvent: never}}
      - {name: side, capability: work, on: *start}
      - {name: poll, capability: work, on: {schedule: {every: 2s}}}
  work: &race {a: {takes: 5500ms}, b: {takes: 9s}, side: {hangs: true}}
  expect:
    race: 0s..5s500ms COMPLETED
    b: 0s..9s COMPLETED
    idle: 5s500ms CANCELLED scope-ended
    side: 0s..5s500ms CANCELLED scope-ended
    poll: 2s..3s COMPLETED, 4s..5s COMPLETED
    case: 0s..9s COMPLETED

- name: CANCEL takes the open participants as quorum-met
  definition:
    compounds:
      - name: race
        scopedBindings: {a: PARTICIPANT, b: PARTICIPANT, idle: PARTICIPANT, side: COMPANION, poll: COMPANION}
        completionSemantics: mofn
        mofnRequired: 1
        onThresholdReached: CANCEL
    bindings: *racers
  work: *race
  expect:
    b: 0s..5s500ms CANCELLED quorum-met
    idle: 5s500ms CANCELLED quorum-met
    side: 0s..5s500ms CANCELLED scope-ended
  causes: {race: a, b: a}

- name: the exit condition completes it as if it were met
  definition:
    compounds: [{name: search, scopedBindings: [a, b], exitCondition: .found, onThresholdReached: CANCEL}]
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
  inputs: [start: {key: K}, start: {key: L, data: {found: true}}]
  work: {a: {output: {found: true}}, b: {hangs: true}}
  expect:
    search: 0s..1s COMPLETED
    b: 0s..1s CANCELLED quorum-met
    "L:search": 0s..0s COMPLETED
    "L:a": 0s CANCELLED quorum-met

- name: under all, a member that a sibling requires need only end
  definition:
    compounds: [{name: stage, scopedBindings: [a, b, gate]}]
    bindings: &gated
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: gate, capability: work, on: *start, requires: {bindings: [a, b], atLeast: 1}}
  work: {b: {takes: 5s, error: x}}
  expect: {stage: 0s..5s COMPLETED, case: 0s..5s COMPLETED}

- name: under a number it must complete
  definition:
    compounds: [{name: stage, scopedBindings: [a, b, gate], completionSemantics: 3}]
    bindings: *gated
  work: {b: {takes: 5s, error: x}}
  expect: {stage: 0s..5s FAULTED quorum-unreachable, case: 0s..5s FAULTED quorum-unreachable}

- name: a sequential compound runs beside the rest, and stops at the failure that makes it hopeless
  definition:
    compounds: [{name: steps, scopedBindings: [a, b, c], planningStrategy: sequential}]
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: c, capability: work, on: *start}
      - {name: outside, capability: work, on: *start}
  work: {b: {error: x}}
  expect:
    outside: 0s..1s COMPLETED
    b: 1s..2s FAULTED error
    c: 2s CANCELLED scope-ended
    steps: 0s..2s FAULTED quorum-unreachable
  calls: {c: []}

- name: a member does not start on the failure that makes its compound hopeless
  definition:
    compounds: [{name: stage, scopedBindings: [a, b]}]
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start, when: .errors.a}
  work: {a: {error: x}}
  expect: {b: 1s CANCELLED scope-ended}

- name: a cancelled compound takes all its members, and the runs that they left open
  definition:
    compounds: [{name: long-way, scopedBindings: [a, b, each]}]
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, on: {cloudEvent: never}}
      - {name: each, capability: work, on: *start, forEach: {in: "[1, 2]", atLeast: 1}}
      - {name: short-way, capability: work, on: *start}
      - name: gate
        capability: work
        on: *start
        requires: {bindings: [long-way, short-way], atLeast: 1, onThresholdReached: CANCEL}
  work: {a: {hangs: true}, "each[1]": {hangs: true}, short-way: {takes: 3s}}
  expect:
    long-way: 0s..3s CANCELLED quorum-met
    a: 0s..3s CANCELLED scope-ended
    b: 3s CANCELLED scope-ended
    "each[1]": 0s..3s CANCELLED scope-ended
    case: 0s..4s COMPLETED

- name: a running member that an outside gate counts on is spared
  definition:
    compounds: [{name: race, scopedBindings: [a, b], completionSemantics: firstWins, onThresholdReached: CANCEL}]
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: gate, capability: work, on: *start, requires: {bindings: [b]}}
  work: {b: {takes: 4s}}
  expect: {race: 0s..1s COMPLETED, b: 0s..4s COMPLETED, gate: 4s..5s COMPLETED}

- name: the quorum of a repeatable member is closed with its compound
  definition:
    compounds: [{name: stage, scopedBindings: {a: PARTICIPANT, watch: COMPANION}}]
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: x, capability: work, on: *start}
      - {name: y, capability: work, on: *start}
      - name: watch
        on: {cloudEvent: ping}
        repeatable: true
        requires: {bindings: [x, y], atLeast: 1, onThresholdReached: CANCEL}
  work: {x: {takes: 2s}, y: {takes: 3s}}
  expect: {watch: 1s CANCELLED scope-ended, y: 0s..3s COMPLETED}
