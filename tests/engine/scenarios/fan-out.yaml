- name: one run for each element, fixed at the start, and all are needed by default
  definition: &all
    bindings: [{name: each, capability: work, on: &start {scopeActivated: {}}, forEach: {in: .list}}]
  inputs: [start: {key: K, data: {list: [x, null, x]}}, update: {key: K, data: {list: [y]}}]
  work: {"each[0]": {takes: 3s, output: 0}, each: {output: {n: 1}}}
  expect: {each: 0s..3s COMPLETED, "each[2]": 0s..1s COMPLETED}
  outputs: {each: [0, {n: 1}, {n: 1}]}
  calls: {"each[0]": [{item: x}], "each[1]": [{item: null}]}
  quorums: {each: {required: 3, of: 3, completed: 3, lost: 0}}

- name: a running fan-out shows its quorum
  definition: *all
  inputs: [start: {key: K, data: {list: [1, 2]}}]
  work: {each: {hangs: true}}
  expect: {each: 0s.. RUNNING}
  quorums: {each: {required: 2, of: 2, completed: 0, lost: 0}}

- name: an unreachable fan-out faults and leaves its open runs alone
  definition: *all
  inputs: [start: {key: K, data: {list: [1, 2]}}]
  work: {"each[0]": {error: x}, "each[1]": {takes: 4s}}
  expect: {each: 0s..1s FAULTED quorum-unreachable, "each[1]": 0s..4s COMPLETED, case: 0s..4s FAULTED quorum-unreachable}
  causes: {each: "each[0]"}

- name: an empty list completes at once, and what is no list faults with a clear error
  definition: *all
  inputs: [start: {key: K, data: {list: []}}, start: {key: L, data: {list: {a: 1}}}, start: {key: M}]
  expect: {each: 0s..0s COMPLETED, "L:each": 0s..0s FAULTED error, "M:case": 0s..0s FAULTED error}
  outputs: {each: []}
  errors: {"L:each": 'needs a list, and `.list` gave {"a":1}', "M:case": gave null}

- name: KEEP lets the other runs finish, within the timeout, and their failure fails nothing
  definition: &two
    bindings: [{name: each, capability: work, on: *start, timeout: 9s, forEach: {in: .list, atLeast: 2}}]
  inputs: [start: {key: K, data: {list: [1, 2, 3, 4]}}]
  work: {"each[1]": {takes: 3s, error: x}, "each[3]": {hangs: true}}
  expect: {each: 0s..1s COMPLETED, "each[1]": 0s..3s FAULTED error, "each[3]": 0s..9s FAULTED deadline, case: 0s..9s COMPLETED}
  outputs: {each: [{}, null, {}, null]}

- name: a list shorter than the number is unreachable, and the timeout takes the runs along
  definition: *two
  inputs: [start: {key: K, data: {list: []}}, start: {key: L, data: {list: [1, 2]}}]
  work: {each: {hangs: true}}
  expect: {each: 0s..0s FAULTED quorum-unreachable, "L:each": 0s..9s FAULTED deadline, "L:each[0]": 0s..9s FAULTED deadline}

- name: a share is rounded up, each run is retried and judged alone, and the list is projected
  definition:
    capabilities: [{name: quote, outputProjection: "{best: map(.bid) | max}"}]
    output: .best
    bindings:
      - name: each
        capability: quote
        on: *start
        retry: 2
        succeedWhen: .bid > 0
        forEach: {in: "[range(5)]", atLeast: 41%, onThresholdReached: CANCEL}
  work:
    "each[0]": {output: {bid: 0}}
    "each[1]": [{error: x}, {output: {bid: 7}}]
    "each[4]": {hangs: true}
    each: {output: {bid: 5}}
  expect: {each: 0s..3s COMPLETED, "each[0]": 0s..1s REJECTED rejected, "each[4]": 0s..3s CANCELLED quorum-met}
  outputs: {case: 7}

- name: runs must agree
  definition:
    bindings: [{name: each, capability: work, on: *start, forEach: {in: "[1, 2, 3]", atLeast: 2, agreeOn: .v}}]
  inputs: [start: {key: K}, start: {key: L}]
  work:
    "each[0]": {output: {v: a}}
    "each[1]": {output: {v: b}}
    "K:each[2]": {takes: 4s, output: {v: b}}
    "L:each[2]": {takes: 4s, output: {v: c}}
  expect: {each: 0s..4s COMPLETED, "L:each": 0s..4s FAULTED quorum-unreachable}

- name: runs that end as they start meet the quorum, and the rest are not started
  definitions:
    parent:
      bindings:
        - name: each
          on: *start
          subCase: {name: child, waitForCompletion: false}
          forEach: {in: "[1, 2, 3]", atLeast: 2, onThresholdReached: CANCEL}
    child: &child {bindings: [{name: job, capability: work, on: *start}]}
  expect: {each: 0s..0s COMPLETED, "each[2]": 0s CANCELLED quorum-met, "parent/K/each[2]:case": PENDING}
  calls: {"parent/K/each[1]:job": [{input: {item: 2}}]}

- name: runs that fail as they start fault the binding once
  definition:
    bindings:
      - {name: each, capability: work, on: *start, inputProjectionOverride: error("no"), forEach: {in: "[1, 2]"}}
  expect: {each: 0s..0s FAULTED quorum-unreachable, "each[1]": 0s..0s FAULTED error, case: 0s..0s FAULTED quorum-unreachable}

- name: outputMapping sees each child's own context
  definitions:
    parent:
      bindings: [{name: each, on: *start, subCase: {name: child, outputMapping: .item * .n}, forEach: {in: "[1, 2]"}}]
    child: *child
  work: {job: {output: {n: 10}}}
  expect: {each: 0s..1s COMPLETED}
  outputs: {each: [10, 20]}

- name: each element gets a vote of its own
  definition:
    bindings:
      - {name: sign, on: *start, humanTask: {candidateUsers: .item}, forEach: {in: '["u1", "u2"]'}}
  inputs:
    - start: {key: K}
    - {at: 1s, vote: {key: K, item: "sign[0]", voter: u2, outcome: approve}}
    - {at: 2s, vote: {key: K, item: "sign[0]", voter: u1, outcome: approve}}
    - {at: 3s, vote: {key: K, item: "sign[1]", voter: u2, outcome: approve}}
  expect: {"sign[0]": 0s..2s COMPLETED, sign: 0s..3s COMPLETED}
  refused: [not a candidate]

- name: the next run of a repeatable fan-out takes what the last left open
  definition:
    bindings:
      - {name: each, capability: work, repeatable: true, timeout: 6s, on: {cloudEvent: t}, forEach: {in: .t, atLeast: 1}}
  inputs:
    - event: {type: t, subject: K, data: [a, b]}
    - {at: 5s, event: {type: t, subject: K, data: [a]}}
  work: {"each[0]": {takes: 2s}, "each[1]": {hangs: true}}
  expect:
    each: 0s..2s COMPLETED, 5s..7s COMPLETED
    "each[0]": 0s..2s COMPLETED, 5s..7s COMPLETED
    "each[1]": 0s..5s CANCELLED scope-ended
