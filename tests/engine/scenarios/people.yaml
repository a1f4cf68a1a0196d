- name: one vote decides, and its data is the output
  definition: &single
    output: del(.errors)
    bindings: [{name: ask, on: &start {scopeActivated: {}}, humanTask: {title: Ship it}}]
  inputs:
    - start: {key: K}
    - start: {key: L}
    - {at: 1s, vote: {key: K, item: ask, voter: u1, outcome: maybe}}
    - {at: 2s, vote: {key: K, item: ask, voter: u1, outcome: Approve, data: {note: fine, outcome: forged}}}
    - {at: 3s, vote: {key: K, item: ask, voter: u2, outcome: reject}}
    - {at: 4s, vote: {key: L, item: ask, voter: u2, outcome: reject}}
  expect: {ask: 0s..2s COMPLETED, "L:ask": 0s..4s REJECTED rejected}
  outputs: {case: {note: fine, outcome: approve}, "L:ask": {outcome: reject}, "L:case": {}}
  refused: [use approve or reject, it was approved]
  notices: {ask: [{title: Ship it, verdict: null}, {verdict: null}, {verdict: approved}]}

- name: cancelling withdraws the task
  definition: *single
  inputs:
    - start: {key: K}
    - {at: 1s, cancel: {key: K}}
    - {at: 2s, vote: {key: K, item: ask, voter: u1, outcome: approve}}
  expect: {ask: 0s..1s CANCELLED case-ended}
  refused: [withdrawn]

- name: expressions fill in the task, and other outcomes complete it
  definition:
    output: .size
    bindings:
      - name: ask
        on: *start
        humanTask:
          titleExpression: '"Size of \(.thing)"'
          scopeExpression: .desk
          types: [sizing]
          expiresInExpression: .within
          inputMapping: "{thing}"
          outputMapping: "{size: .outcome}"
          outcomes: [small, large]
  inputs:
    - start: {key: K, data: {thing: crate, desk: dock, within: PT1M}}
    - start: {key: L, data: {thing: box, within: 2m}}
    - start: {key: M, data: {within: 5}}
    - {at: 1s, vote: {key: K, item: ask, voter: u1, outcome: large}}
  expect: {ask: 0s..1s COMPLETED, "L:ask": 0s..2m FAULTED deadline, "M:ask": 0s..0s FAULTED error}
  outputs: {case: large}
  notices:
    ask: [{title: Size of crate, scope: dock, types: [sizing], input: {thing: crate}, expires: "2027-01-04T09:01:00.000Z"}, {}, {}]
    "L:ask": [{}, {verdict: expired}]

- name: listing other outcomes does not take approve away
  definition:
    bindings:
      - {name: ask, on: *start, humanTask: {title: Decide, outcomes: [escalate]}}
  inputs:
    - start: {key: K}
    - {at: 1s, vote: {key: K, item: ask, voter: u1, outcome: approve}}
  expect: {ask: 0s..1s COMPLETED}

- name: candidates by name or group may vote once, and the maker never
  definition: &four-eyes
    bindings:
      - name: ask
        on: *start
        humanTask:
          scope: treasury
          candidateUsers: [u1]
          candidateGroups: [checkers]
          excludeUsers: .maker
          expiresIn: 1h
          quorum: {instances: 3, required: 2}
  inputs:
    - start: {key: K, data: {maker: maker}}
    - {at: 1s, vote: {key: K, item: ask, voter: maker, groups: [checkers], outcome: approve}}
    - {at: 2s, vote: {key: K, item: ask, voter: u9, groups: [sales], outcome: approve}}
    - {at: 3s, vote: {key: K, item: ask, voter: u1, outcome: approve}}
    - {at: 4s, vote: {key: K, item: ask, voter: u1, outcome: approve}}
    - {at: 5s, vote: {key: K, item: ask, voter: u2, groups: [checkers], outcome: reject, data: why}}
    - {at: 6s, vote: {key: K, item: ask, voter: u3, groups: [checkers], outcome: approve}}
  expect: {ask: 0s..6s COMPLETED}
  refused: [is excluded, not a candidate, already voted]
  quorums: {ask: {required: 2, of: 3, completed: 2, lost: 1}}
  outputs:
    ask:
      votes:
        - {voter: u1, outcome: approve, time: "2027-01-04T09:00:03.000Z"}
        - {voter: u2, outcome: reject, time: "2027-01-04T09:00:05.000Z", data: why}
        - {voter: u3, outcome: approve, time: "2027-01-04T09:00:06.000Z"}

- name: a hopeless vote is rejected, a slow one expires, and an unknown maker opens none
  definition: *four-eyes
  inputs:
    - start: {key: K, data: {maker: maker}}
    - start: {key: L, data: {maker: maker}}
    - start: {key: M}
    - {at: 1s, vote: {key: K, item: ask, voter: u1, outcome: reject}}
    - {at: 2s, vote: {key: K, item: ask, voter: u2, groups: [checkers], outcome: reject}}
    - {at: 3s, vote: {key: L, item: ask, voter: u1, outcome: approve}}
  expect: {ask: 0s..2s REJECTED rejected, "L:ask": 0s..1h FAULTED deadline, "M:ask": 0s..0s FAULTED error}
  errors: {"L:ask": 1 of the 2 votes}
  notices: {"L:ask": [{scope: treasury}, {}, {}], "M:ask": []}

- name: KEEP records the other votes even after the case has ended, and CANCEL does not
  definition:
    bindings:
      - {name: keeps, on: *start, humanTask: {quorum: {instances: 2, required: 1}}}
      - {name: cancels, on: *start, humanTask: {quorum: {instances: 2, required: 1, onThresholdReached: CANCEL}}}
  inputs:
    - start: {key: K}
    - {at: 1s, vote: {key: K, item: keeps, voter: u1, outcome: approve}}
    - {at: 1s, vote: {key: K, item: cancels, voter: u1, outcome: approve}}
    - {at: 2s, vote: {key: K, item: keeps, voter: u2, outcome: reject}}
    - {at: 2s, vote: {key: K, item: cancels, voter: u2, outcome: reject}}
    - {at: 3s, vote: {key: K, item: keeps, voter: u3, outcome: reject}}
  expect: {keeps: 0s..1s COMPLETED, case: 0s..1s COMPLETED}
  refused: ["'cancels' is not open", "'keeps' is not open"]
  notices: {keeps: [{}, {}, {}, {vote: {voter: u2, outcome: reject, time: "2027-01-04T09:00:02.000Z"}}]}

- name: allowSameAssignee counts one voter again
  definition:
    bindings: [{name: ask, on: *start, humanTask: {quorum: {instances: 3, required: 2, allowSameAssignee: true}}}]
  inputs:
    - start: {key: K}
    - {at: 1s, vote: {key: K, item: ask, voter: u1, outcome: approve}}
    - {at: 2s, vote: {key: K, item: ask, voter: u1, outcome: approve}}
  expect: {ask: 0s..2s COMPLETED}

- name: with fewer voters than instances, it is hopeless sooner
  definition:
    bindings: [{name: ask, on: *start, humanTask: {candidateUsers: .voters, quorum: {instances: 3, required: 2}}}]
  inputs:
    - start: {key: K, data: {voters: [u1, u2]}}
    - start: {key: L, data: {voters: []}}
    - {at: 1s, vote: {key: K, item: ask, voter: u1, outcome: reject}}
  expect: {ask: 0s..1s REJECTED rejected, "L:ask": 0s..0s FAULTED error}

- name: an approved proposal goes back to the handler
  definition: &gated
    quorum: {instances: 2, required: 2}
    actionGates:
      - actionType: payment
        autoApprove: {currency: EUR, amount: {min: 1, max: 100}}
        candidateUsers: [u1, maker]
        candidateGroups: [checkers]
        excludeUsers: [maker]
        expiresIn: 1h
      - {actionType: refund, quorum: {instances: 1, required: 1}}
      - {actionType: note, autoApprove: true}
    bindings: [{name: act, capability: work, on: *start}]
  inputs:
    - start: {key: K}
    - {at: 2s, vote: {key: K, item: act, voter: maker, outcome: approve}}
    - {at: 2s, vote: {key: K, item: act, voter: u9, outcome: approve}}
    - {at: 3s, vote: {key: K, item: act, voter: u1, outcome: approve}}
    - {at: 4s, vote: {key: K, item: act, voter: u2, groups: [checkers], outcome: approve}}
  work: {act: [propose: &large {type: payment, description: Pay, parameters: {currency: EUR, amount: 101}}, {}]}
  expect: {act: 0s..5s COMPLETED}
  calls: {act: [{approved: null}, {approved: *large}]}
  refused: [excluded, not a candidate]

- name: a proposal that is rejected, expires or has no gate never runs
  definition: *gated
  inputs:
    - start: {key: K}
    - start: {key: L}
    - start: {key: M}
    - {at: 2s, vote: {key: K, item: act, voter: u1, outcome: reject}}
  work: {act: {propose: *large}, "M:act": {propose: {type: wire}}}
  expect: {act: 0s..2s REJECTED rejected, "L:act": 0s..1h1s FAULTED deadline, "M:act": 0s..1s FAULTED error}
  calls: {act: [{}], "L:act": [{}], "M:act": [{}]}

- name: only a proposal whose every parameter fits skips the vote
  definition: *gated
  inputs: [start: {key: fits}, start: {key: text}, start: {key: flag}, start: {key: low}, start: {key: part},
           start: {key: other}, start: {key: note}]
  until: 1m
  work:
    "fits:act": [propose: {type: payment, parameters: {currency: EUR, amount: 100.0, to: x}}, {}]
    "text:act": [propose: {type: payment, parameters: {currency: EUR, amount: "5"}}, {}]
    "flag:act": [propose: {type: payment, parameters: {currency: EUR, amount: true}}, {}]
    "low:act": [propose: {type: payment, parameters: {currency: EUR, amount: -5}}, {}]
    "part:act": [propose: {type: payment, parameters: {amount: 5}}, {}]
    "other:act": [propose: {type: payment, parameters: {currency: [EUR], amount: 5}}, {}]
    "note:act": [propose: {type: note}, {}]
  expect:
    "fits:act": 0s..2s COMPLETED
    "note:act": 0s..2s COMPLETED
    "text:act": 0s.. RUNNING
    "flag:act": 0s.. RUNNING
    "low:act": 0s.. RUNNING
    "part:act": 0s.. RUNNING
    "other:act": 0s.. RUNNING

- name: a second proposal needs its own approval, and the same one again is an error
  definition: *gated
  inputs: [start: {key: K}, start: {key: L}, {at: 5s, vote: {key: K, item: act, voter: u1, outcome: approve}}]
  work: {"K:act": [propose: {type: note}, propose: {type: refund}, {}], "L:act": {propose: {type: note}}}
  expect: {act: 0s..6s COMPLETED, "L:act": 0s..2s FAULTED error}
  calls: {act: [{}, {approved: {type: note}}, {approved: {type: refund}}]}
