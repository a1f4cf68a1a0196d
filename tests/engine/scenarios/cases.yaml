- name: the key is the subject, and an event counts once by source and id
  definition: &two-events
    bindings:
      - {name: pack, capability: work, on: {cloudEvent: ordered}}
      - {name: ship, capability: work, on: {cloudEvent: {type: paid, as: payment}}, requires: {bindings: [pack]}}
  inputs:
    - event: {type: paid, subject: K, source: /bank, id: "7", data: {sum: 5}}
    - {at: 1s, event: {type: paid, subject: K, source: /bank, id: "7", data: {sum: 6}}}
    - {at: 2s, event: {type: ordered, subject: K, source: /shop, id: "7", data: [pen]}}
    - {at: 2s, event: {type: paid, subject: L, source: /bank, id: "7"}}
    - {at: 2s, event: {type: browsed, subject: M}}
  expect: {ship: 3s..4s COMPLETED, case: 0s..4s COMPLETED, "L:case": 2s.. RUNNING, "M:case": PENDING}
  calls: {ship: [{input: {payment: {sum: 5}, ordered: [pen]}}]}
  counted: {duplicates: 1}

- name: inputs that can have no effect become dead letters
  definition: *two-events
  inputs:
    - event: {type: ordered}
    - cancel: {key: K}
    - start: {key: K}
    - start: {key: K}
    - vote: {key: K, item: pack, voter: u1, outcome: approve}
    - signal: {key: K, name: go}
    - retry: {key: K}
    - event: {type: quorumbus.vote, subject: K}
    - start: {definition: other, key: K}
    - {at: 1s, cancel: {key: K}}
    - {at: 2s, event: {type: paid, subject: K}}
    - {at: 2s, update: {key: K, data: {a: 1}}}
  expect: {pack: 1s CANCELLED case-ended, case: 0s..1s CANCELLED}
  refused: [no key, has no case, exists already, not open for votes, no step waits, only a FAULTED, reserved,
            no definition named, ended as CANCELLED, ended as CANCELLED]

- name: correlate gives the key, and a trigger's own wins
  definition:
    correlate: .data.order
    bindings:
      - {name: a, on: {cloudEvent: ordered}}
      - {name: b, on: {cloudEvent: {type: paid, correlate: .data.reference.order}}}
  inputs:
    - event: {type: ordered, subject: other, data: {order: K}}
    - {at: 1s, event: {type: paid, data: {order: other, reference: {order: K}}}}
    - {at: 2s, event: {type: ordered, data: {order: 9007199254740993}}}
    - {at: 3s, event: {type: ordered, subject: other, data: {}}}
    - {at: 3s, event: {type: ordered, data: text}}
    - {at: 3s, event: {type: ordered, data: {order: [1]}}}
  expect: {case: 0s..1s COMPLETED, "9007199254740993:a": 2s..2s COMPLETED, "other:case": PENDING}
  refused: [gave nothing, "`.data.order` failed", text or a number]

- name: source, subject and filter narrow a trigger, and a filter that raises is no miss
  definition:
    bindings:
      - {name: a, on: {cloudEvent: {type: t, source: /one, subject: K, filter: .data.n + 1 > 5}}}
  inputs:
    - event: {type: t, source: /two, subject: K, data: {n: 9}}
    - event: {type: t, source: /one, subject: L, data: {n: 9}}
    - event: {type: t, source: /one, subject: K, data: {n: 1}}
    - event: {type: t, source: /one, subject: K, data: {n: text}}
    - {at: 1s, event: {type: t, source: /one, subject: K, data: {n: 9}}}
  expect: {case: 1s..1s COMPLETED, "L:case": PENDING}
  refused: [failed]

- name: one event feeds several definitions
  definitions:
    billing: {bindings: [{name: bill, capability: work, on: {cloudEvent: ordered}}]}
    stock: {correlate: .data.sku, bindings: [{name: reserve, capability: work, on: {cloudEvent: ordered}}]}
  inputs: [event: {type: ordered, subject: K, data: {sku: pen}}]
  expect: {bill: 0s..1s COMPLETED, "pen:reserve": 0s..1s COMPLETED}

- name: an ended case is remembered for its retention
  definition:
    retention: 1h
    bindings: [{name: a, on: {cloudEvent: t}}]
  inputs:
    - event: {type: t, subject: K}
    - {at: 59m, event: {type: t, subject: K}}
    - {at: 61m, event: {type: t, subject: K}}
  expect: {case: "0s..0s COMPLETED, 1h1m..1h1m COMPLETED"}
  refused: [has ended]

- name: data is replaced until work starts on it, and a later event still fires what has not fired
  definition:
    bindings:
      - {name: hold, capability: work, on: {cloudEvent: {type: quote, as: q}}, when: .q.firm}
      - {name: audit, capability: work, on: {cloudEvent: {type: quote, as: q, filter: .data.n > 3}}}
  inputs:
    - event: {type: quote, subject: K, data: {n: 1}}
    - {at: 1s, event: {type: quote, subject: K, data: {n: 2, firm: true}}}
    - {at: 3s, event: {type: quote, subject: K, data: {n: 3}}}
    - {at: 4s, event: {type: quote, subject: K, source: /late, id: x, data: {n: 4}}}
  expect: {hold: 1s..2s COMPLETED, audit: 4s..5s COMPLETED}
  calls:
    hold: [{input: {q: {n: 2, firm: true}}}]
    audit:
      - input: {q: {n: 2, firm: true}}
        event: {specversion: "1.0", type: quote, subject: K, source: /late, id: x, data: {n: 4}}
  refused: [already started]

- name: semanticData seeds the context, start and update write to it, and output reads it
  definition:
    name: example
    semanticData: {fee: 2, tier: basic}
    spec:
      output: "{fee, tier, go, total: .sum}"
      bindings: [{name: a, capability: work, on: &start {scopeActivated: {}}, when: .go}]
  inputs:
    - start: {key: K, data: {tier: gold}}
    - {at: 5s, update: {key: K, data: {go: 0}}}
  work: {a: {output: {sum: 0.1000000000000000055511151231257827}}}
  expect: {a: 5s..6s COMPLETED}
  outputs: {case: {fee: 2, tier: gold, go: 0, total: 0.1000000000000000055511151231257827}}

- name: an output that raises faults the case
  definition: {output: .n + 1, bindings: [{name: a, capability: work, on: *start}]}
  work: {a: {output: {n: text}}}
  expect: {a: 0s..1s COMPLETED, case: 0s..1s FAULTED error}

- name: the timeout ends the case at once, and work that ends at that instant beats it
  definition:
    timeout: 5s
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: {cloudEvent: never}, when: .wanted, participation: COMPANION}
  inputs: [start: {key: K}, start: {key: L}]
  work: {"K:a": {hangs: true}, "L:a": {takes: 5s}}
  expect:
    a: 0s..5s CANCELLED case-ended
    b: 5s CANCELLED case-ended
    case: 0s..5s FAULTED deadline
    "L:case": 0s..5s COMPLETED
  calls: {a: [{deadline: "2027-01-04T09:00:05.000Z"}]}

- name: cancelOn cancels, even before anything else has come
  definition:
    cancelOn: {type: withdrawn, filter: .data.final}
    bindings: [{name: a, capability: work, on: *start}]
  inputs:
    - start: {key: K}
    - event: {type: withdrawn, subject: L, data: {final: true}}
    - {at: 1s, event: {type: withdrawn, subject: K, data: {final: false}}}
    - {at: 2s, event: {type: withdrawn, subject: K, data: {final: true}}}
    - {at: 3s, start: {key: L}}
  work: {a: {hangs: true}}
  expect: {a: 0s..2s CANCELLED case-ended, "L:a": 0s CANCELLED case-ended, "L:case": 0s..0s CANCELLED}
  refused: [exists already]

- name: a failure waits for running bindings, companions too, and not for pending ones
  definition:
    bindings:
      - {name: charge, capability: work, on: *start}
      - {name: waits, on: {cloudEvent: never}}
      - {name: undo, capability: work, participation: COMPANION, on: {contextChange: {filter: .errors.charge}}}
  work: {charge: {reject: declined}, undo: {takes: 2s}}
  expect: {undo: 1s..3s COMPLETED, waits: 3s CANCELLED case-ended, case: 0s..3s FAULTED rejected}
  calls: {undo: [{input: {errors: {charge: {message: declined, reason: rejected}}}}]}

- name: a companion neither holds the case open nor fails it
  definition:
    bindings:
      - {name: main, capability: work, on: *start}
      - {name: slow, capability: work, on: *start, participation: COMPANION}
      - {name: broken, capability: work, on: *start, participation: companion}
  work: {main: {takes: 2s}, slow: {hangs: true}, broken: {error: x}}
  expect: {slow: 0s..2s CANCELLED case-ended, case: 0s..2s COMPLETED}

- name: a case of companions alone stays open
  definition: {bindings: [{name: a, capability: work, on: *start, participation: COMPANION}]}
  expect: {a: 0s..1s COMPLETED, case: 0s.. RUNNING}

- name: nested goals complete a case and cancel what is open
  definition: &goals
    goals:
      - {name: paid, kind: success, condition: .paid}
      - {name: posted, condition: .posted}
      - {name: collected, condition: .collected}
      - {name: fraud, kind: failure, condition: .risk + 0 > 8}
    completion:
      success: {allOf: [paid, {anyOf: [posted, collected]}]}
      failure: {anyOf: [fraud]}
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
      - {name: c, capability: work, on: *start}
  work: {a: {output: {paid: true}}, b: {takes: 2s, output: {collected: true}}, c: {hangs: true}}
  expect: {c: 0s..2s CANCELLED case-ended, case: 0s..2s COMPLETED}

- name: a failure goal wins over success
  definition: *goals
  work: {a: {output: {paid: true, posted: true, risk: 9}}, b: {hangs: true}, c: {hangs: true}}
  expect: {case: 0s..1s FAULTED error}
  errors: {case: fraud}

- name: a goal that raises faults the case
  definition: *goals
  work: {a: {output: {risk: high}}, b: {hangs: true}, c: {hangs: true}}
  expect: {case: 0s..1s FAULTED error}

- name: with a completion, the end of all participants is not enough
  definition: *goals
  expect: {c: 0s..1s COMPLETED, case: 0s.. RUNNING}

- name: a met completion comes before a failure, and a failure before an unmet one
  definition:
    completion: {doneWhen: .done}
    bindings:
      - {name: a, capability: work, on: *start}
      - {name: b, capability: work, on: *start}
  inputs: [start: {key: K}, start: {key: L}]
  work: {a: {error: x}, "K:b": {takes: 2s, output: {done: true}}, "L:b": {takes: 2s}}
  expect: {case: 0s..2s COMPLETED, "L:case": 0s..2s FAULTED error}

- name: a milestone completes when its condition first holds, however briefly
  definition:
    milestones:
      - {name: reviewed, condition: .stage == "reviewed"}
      - {name: unreached, completionCriteria: .stage == "paid"}
      - {name: broken, condition: .stage != null and .stage + 1 > 0}
    bindings:
      - {name: review, capability: work, on: *start}
      - {name: post, capability: work, on: *start, requires: {bindings: [review]}, contextWrite: {stage: posting}}
  work: {review: {output: {stage: reviewed}}}
  expect: {reviewed: 1s COMPLETED, unreached: 2s CANCELLED case-ended, broken: 1s FAULTED error, case: 0s..2s COMPLETED}

- name: sequential runs the first eligible participant, and leaves companions and deadlines alone
  definition:
    planningStrategy: sequential
    bindings:
      - {name: first, capability: work, on: {cloudEvent: go}}
      - {name: second, capability: work, on: *start}
      - {name: third, capability: work, on: *start}
      - {name: side, capability: work, on: *start, participation: COMPANION}
      - {name: limit, capability: deadline-enforcer, on: {schedule: {every: 10s}}}
  inputs: [start: {key: K}, {at: 1s, event: {type: go, subject: K}}]
  work: {second: {takes: 2s}, third: {hangs: true}}
  expect: {second: 0s..2s COMPLETED, first: 2s..3s COMPLETED, third: 3s..10s FAULTED deadline, side: 0s..1s COMPLETED}
