- name: a semaphore lets in as many as it has permits, in order
  definition:
    - parallel:
        - {step: a, action: x, semaphore: s}
        - {step: b, action: x, semaphore: {name: s, permits: 2}}
        - {step: c, action: x, semaphore: s}
        - {step: d, action: x, semaphore: s}
  work: {a: {takes: 9s}}
  expect: {b: 0s..1s COMPLETED, c: 0s..2s COMPLETED, d: 0s..3s COMPLETED}

- name: elements queue in order
  definition: [{step: a, action: x, mutex: m, data: "${each.index}", forEach: {in: [a, b, c], parallel: true}}]
  expect: {a: 0s..3s COMPLETED}
  calls: {a: [{input: 0}, {input: 1}, {input: 2}]}

- name: branches that wake at one instant queue in order
  definition:
    - parallel:
        - {delay: 1s, block: [{step: a, action: x, mutex: m}]}
        - {delay: 1s, block: [{step: b, action: x, mutex: m}]}
        - {action: stuck, timeout: 9s, on-error: [{step: c, action: x, mutex: m}]}
        - {action: stuck, timeout: 9s, on-error: [{step: d, action: x, mutex: m}]}
  work: {stuck: {hangs: true}}
  expect: {a: 1s..2s COMPLETED, b: 1s..3s COMPLETED, c: 9s..10s COMPLETED, d: 9s..11s COMPLETED}

- name: a permit is held through a delay, and given up through a back-off
  definition:
    - parallel:
        - {step: a, action: x, mutex: m, delay: 2s, retry: {max: 2, delay: 5s}}
        - {step: b, action: x, mutex: m}
  work: {a: [{error: busy}, {}]}
  expect: {b: 0s..4s COMPLETED, a: 0s..11s COMPLETED}
  calls: {a: [{attempt: 1}, {attempt: 2}]}

- name: a signal wakes all, keeps its first data, and is not fired by a failure
  definition:
    - parallel:
        - {step: early, wait: go, action: e, data: "${signal}"}
        - {step: also, wait: go}
        - {action: broken, signal: go, on-error: []}
        - {step: first, action: x, signal: go}
        - block: [{step: second, action: x, signal: go}, {step: late, wait: go, action: e, data: "${signal}"}]
  work: {broken: {error: boom}, first: {takes: 2s, output: 1}, second: {takes: 3s, output: 2}, e: {echo: true}}
  expect: {early: 0s..3s COMPLETED, also: 0s..2s COMPLETED, late: 3s..4s COMPLETED}
  outputs: {early: 1, late: 1}

- name: a signal from outside may come early, but only once, and only by a known name
  definition: [{delay: 5s}, {step: a, wait: go, action: e, data: "${signal.by}"}]
  inputs:
    - start: {key: K}
    - {at: 1s, signal: {key: K, name: go, data: {by: u1}}}
    - {at: 2s, signal: {key: K, name: go, data: {by: u2}}}
    - {at: 3s, signal: {key: K, name: og}}
  work: {e: {echo: true}}
  expect: {a: 5s..6s COMPLETED}
  outputs: {a: u1}
  refused: [fired already, no step waits]

- name: a channel is first in, first out
  definition:
    - {forEach: {in: [a, b]}, action: x, publish: {channel: c, data: "${each.item}"}}
    - {action: x, publish: {channel: c}}
    - {step: all, forEach: {in: [1, 2, 3]}, select: [{subscribe: c, steps: [{action: e, data: "${channel}"}]}]}
  work: {x: {output: own}, e: {echo: true}}
  expect: {all: 3s..6s COMPLETED}
  outputs: {all: [a, b, own]}

- name: a message goes to the subscriber that has waited longest
  definition:
    - parallel:
        - {step: old, select: [{subscribe: c}]}
        - block:
            - {action: x, publish: {channel: c}}
            - {step: new, select: [{subscribe: c}, {after: 5s}]}
  expect: {old: 0s..1s COMPLETED, new: 1s..6s COMPLETED}

- name: the earlier branch wins a tie between time and a signal
  definition:
    - parallel:
        - select: [{wait: by-timer, steps: [{step: a, action: x}]}, {after: 2s}]
        - select: [{after: 2s, steps: [{step: b, action: x}]}, {wait: by-timer}]
        - select: [{after: 1s, steps: [{step: c, action: x}]}, {wait: by-work}]
        - select: [{after: 9s}, {after: 3s, steps: [{step: d, action: x}]}]
        - {delay: 2s, signal: by-timer}
        - {action: x, signal: by-work}
  expect: {a: 2s..3s COMPLETED, b: 2s..3s COMPLETED, c: 1s..2s COMPLETED, d: 3s..4s COMPLETED}

- name: every wait ends at the deadline, and says what it was for
  definition:
    timeout: 5s
    steps:
      - parallel:
          - {step: work, action: stuck, mutex: m}
          - {step: permit, action: x, mutex: m}
          - {step: signal, wait: go}
          - {step: channel, select: [{subscribe: c}]}
          - {step: barrier, barrier: {await: [work]}}
          - {step: quorum, quorum: {of: [work]}}
          - {step: delay, delay: 1m, publish: {channel: c}}
          - {step: back-off, retry: {max: 2, delay: 1m}, fail: busy}
      - {step: later, action: x}
  work: {stuck: {hangs: true}}
  expect:
    {barrier: 0s..5s FAULTED deadline, quorum: 0s..5s FAULTED deadline, later: 5s SKIPPED,
     case: 0s..5s FAULTED deadline}
  errors:
    work: exceeded deadline waiting for the capability stuck
    permit: exceeded deadline waiting for a permit of m
    signal: exceeded deadline waiting for the signal go
    channel: exceeded deadline waiting for the channel c
    barrier: exceeded deadline waiting for the barrier on work
    quorum: exceeded deadline waiting for a quorum of 1, on work
    delay: exceeded deadline waiting for a delay of 1m
    back-off: exceeded deadline waiting for the back-off
  counted: {quorum_unreachable: 0}

- name: a handler sees the earliest deadline
  definition:
    timeout: 10s
    steps:
      - {timeout: 5s, block: [{step: a, action: x, timeout: 2s}, {step: b, action: x, timeout: 1m}]}
      - {step: c, action: x}
  expect: {case: 0s..3s COMPLETED}
  calls:
    a: [{deadline: "2027-01-04T09:00:02.000Z"}]
    b: [{deadline: "2027-01-04T09:00:05.000Z"}]
    c: [{deadline: "2027-01-04T09:00:10.000Z"}]

- name: only what is outside a timeout handles it, even when an inner one is due at that instant
  definition:
    - step: outer
      timeout: 5s
      retry: 3
      on-error: [{step: handler, action: e, data: ["${error.step}", "${error.reason}"]}]
      try: [{step: inner, action: stuck, timeout: 5s, on-error: [{step: own, action: x}]}]
      catch: [{step: caught, action: x}]
      finally: [{step: tidy, action: x}]
  work: {stuck: {hangs: true}, e: {echo: true}}
  expect: {inner: 0s..5s FAULTED deadline, own: 5s SKIPPED, caught: 5s SKIPPED, tidy: 5s SKIPPED, outer: 0s..6s COMPLETED}
  outputs: {outer: [inner, deadline]}

- name: a retry outside a timeout gives it afresh
  definition: [{step: r, retry: 2, block: [{step: a, action: x, timeout: 3s}]}]
  work: {a: [{hangs: true}, {takes: 2s}]}
  expect: {a: "0s..3s FAULTED deadline, 4s..6s COMPLETED", r: 0s..6s COMPLETED}

- name: nothing starts at the instant of its deadline, but work that ends then counts
  definition:
    - parallel:
        - {step: a, timeout: 2s, delay: 2s, action: x}
        - {step: b, timeout: 1s, action: x}
  expect: {a: 0s..2s FAULTED deadline, b: 0s..1s COMPLETED}
  calls: {a: []}
