- name: the mappings carry data down and up
  definitions:
    parent:
      output: .
      bindings:
        - name: kid
          on: &start {scopeActivated: {}}
          subCase: {name: child, namespace: lab, version: "2", inputMapping: "{sample: .id}", outputMapping: "{grade}"}
    child:
      name: child
      namespace: lab
      version: "2"
      spec: &child {bindings: [{name: job, capability: work, on: *start}]}
  inputs: [start: {key: K, data: {id: 7}}]
  work: {job: {takes: 3s, output: {grade: A, private: 1}}}
  expect: {kid: 0s..3s COMPLETED, "parent/K/kid:case": 0s..3s COMPLETED}
  calls: {"parent/K/kid:job": [{input: {sample: 7}}]}
  outputs: {kid: {grade: A}, case: {id: 7, grade: A}}
  causes: {kid: "parent/K/kid:case"}

- name: without mappings the child gets the context, and its own is only the output
  definitions: &plain
    parent: {output: ., bindings: [{name: kid, on: *start, timeout: 1m, subCase: {name: child}}]}
    child: *child
  inputs: [start: {key: K, data: {id: 7}}]
  work: {job: {output: {grade: A}}}
  expect: {kid: 0s..1s COMPLETED}
  outputs: {kid: {id: 7, grade: A}, case: {id: 7}}
  calls: {"parent/K/kid:job": [{deadline: "2027-01-04T09:01:00.000Z"}]}

- name: a faulted child is an error
  definitions: *plain
  work: {job: {reject: spoilt}}
  expect: {kid: 0s..1s FAULTED error, case: 0s..1s FAULTED error}
  errors: {kid: "job: spoilt"}

- name: a cancelled child cancels its binding
  definitions: *plain
  inputs: [start: {key: K}, {at: 2s, cancel: {definition: child, key: parent/K/kid}}]
  work: {job: {hangs: true}}
  expect: {kid: 0s..2s CANCELLED scope-ended}

- name: a timeout cancels the child
  definitions: *plain
  work: {job: {hangs: true}}
  expect: {kid: 0s..1m FAULTED deadline, "parent/K/kid:job": 0s..1m CANCELLED case-ended}

- name: a case that already has the child's key is left alone
  definitions: *plain
  inputs: [start: {definition: child, key: parent/K/kid}, start: {key: K}]
  expect: {kid: 0s..0s FAULTED error, "parent/K/kid:case": 0s..1s COMPLETED}
  errors: {kid: exists already}

- name: mappings that raise, or give no context, fault the binding
  definitions:
    parent:
      bindings:
        - {name: down, on: *start, subCase: {name: child, inputMapping: "[1]"}}
        - {name: up, on: *start, subCase: {name: child, outputMapping: error("unmappable")}}
    child: *child
  expect: {down: 0s..0s FAULTED error, "parent/K/down:case": PENDING, up: 0s..1s FAULTED error}
  errors: {down: must give an object, up: unmappable}

- name: cancelling goes all the way down, except to a child that is not waited for
  definitions:
    top:
      bindings:
        - {name: held, on: *start, subCase: {name: middle}}
        - {name: free, on: *start, subCase: {name: child, waitForCompletion: false}}
    middle: {bindings: [{name: kid, on: *start, subCase: {name: child}}]}
    child: *child
  inputs: [start: {key: K}, {at: 2s, cancel: {key: K}}]
  work: {job: {takes: 9s}}
  expect:
    free: 0s..0s COMPLETED
    "middle/top/K/held/kid:job": 0s..2s CANCELLED case-ended
    "top/K/free:case": 0s..9s COMPLETED

- name: recursion stops at its limit
  definition:
    bindings: [{name: r, on: *start, subCase: {name: example, maxRecursionDepth: 1}}]
  expect: {case: 0s..0s FAULTED error, "example/K/r:r": 0s..0s FAULTED error, "example/example/K/r/r:case": PENDING}
  errors: {case: maxRecursionDepth 1}

- name: a later run adds its number to the key
  definitions:
    parent: {bindings: [{name: kid, on: {cloudEvent: t}, repeatable: true, subCase: {name: child}}]}
    child: *child
  inputs: [event: {type: t, subject: K}, event: {type: t, subject: K}]
  expect: {"parent/K/kid:case": 0s..1s COMPLETED, "parent/K/kid/2:case": 1s..2s COMPLETED}

- name: a group completes on its count and cancels the rest
  definitions: &group
    parent:
      bindings:
        - {name: a, on: *start, subCase: {name: child, groupId: labs, requiredCount: 2, onThresholdReached: CANCEL}}
        - {name: b, on: *start, subCase: {name: child, groupId: labs, totalInGroup: 3}}
        - {name: c, on: *start, subCase: {name: child, groupId: labs}}
        - {name: report, capability: work, on: *start, requires: {bindings: [labs]}}
    child: *child
  work: {"parent/K/b:job": {hangs: true}, "parent/K/c:job": {takes: 4s}}
  expect: {labs: 0s..4s COMPLETED, b: 0s..4s CANCELLED quorum-met, "parent/K/b:case": 0s..4s CANCELLED, report: 4s..5s COMPLETED}
  quorums: {labs: {required: 2, of: 3, completed: 2, lost: 0}}

- name: a hopeless group cascades
  definitions: *group
  work: {"parent/K/a:job": {error: x}, "parent/K/b:job": {takes: 2s, error: x}, "parent/K/c:job": {takes: 4s}}
  expect: {labs: 0s..2s FAULTED quorum-unreachable, report: 2s FAULTED quorum-unreachable, c: 0s..4s COMPLETED}
  causes: {report: labs}

- name: a group needs all by default, and when cancelled takes its children
  definitions:
    parent:
      bindings:
        - {name: a, on: *start, subCase: {name: child, groupId: labs}}
        - {name: b, on: *start, subCase: {name: child, groupId: labs}}
        - {name: guess, capability: work, on: *start}
        - name: gate
          capability: work
          on: *start
          requires: {bindings: [labs, guess], atLeast: 1, onThresholdReached: CANCEL}
    child: *child
  work: {"parent/K/b:job": {hangs: true}, guess: {takes: 3s}}
  expect: {labs: 0s..3s CANCELLED quorum-met, b: 0s..3s CANCELLED scope-ended, "parent/K/b:case": 0s..3s CANCELLED}
