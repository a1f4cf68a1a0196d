# Sets every key of the language, except top-level `steps`, to something other than its default.
name: every-key
description: Every key
namespace: tests
version: "1.0"
dsl: "0.1"
title: Title
summary: Summary
types: [t]
labels: [l]
semanticData: {limit: 0.12345678901234567890123}
spec:
  correlate: .data.id
  cancelOn: stop
  planningStrategy: Sequential
  timeout: PT48H
  retention: 1d
  output: .paid
  vars: {v: "1"}
  quorum: {instances: 3, required: 2, onThresholdReached: cancel, allowSameAssignee: true}
  completion: {description: paid or lost, success: {allOf: [{anyOf: [paid]}]}, failure: {anyOf: [lost]}}
  capabilities:
    - name: pay
      inputSchema: .in
      outputProjection: .out
      retry: {max: 3, delay: 2s, backoff: exponential, maxDelay: 1m}
      timeout: 1m
      concurrency: 2
    - {name: far, remote: true}
  workers:
    - name: w
      capabilities: [far]
      executionPolicy:
        timeoutMs: 500
        retries: {maxAttempts: 2, delayMs: 5, backoffStrategy: EXPONENTIAL, maxDelayMs: 9}
  milestones: [{name: seen, completionCriteria: .order}]
  goals: [{name: paid, kind: success, condition: .paid}, {name: lost, condition: .lost}]
  actionGates: [{actionType: payment, autoApprove: {amount: {max: 5}}}]
  compounds:
    - name: panel
      scopedBindings: {child: PARTICIPANT, tick: COMPANION}
      completionSemantics: mofn
      mofnRequired: 1
      onThresholdReached: CANCEL
      entryCondition: .open
      exitCondition: .shut
      planningStrategy: choreography
  bindings:
    - name: pay
      on: {cloudEvent: {type: go, source: /s, subject: K, filter: .data, as: order, correlate: .id}}
      when: .ok
      requires:
        description: either will do
        bindings: [panel, group]
        atLeast: 1
        mandatory: [panel]
        agreeOn: .answer
        onThresholdReached: CANCEL
        timeout: 1h
      capability: pay
      forEach: {in: .legs, atLeast: 60%, agreeOn: .price, onThresholdReached: CANCEL}
      participation: COMPANION
      inputProjectionOverride: .order
      contextWrite: {paying: true}
      conflictResolverStrategy: DEEP_MERGE
      succeedWhen: .paid
      retry: 2
      timeout: 5m
    - name: tick
      on: {schedule: {cron: 0 17 * * *, timezone: Europe/London}}
      capability: tick
      repeatable: true
      outcomePolicy: {onFailure: FAULT, maxRerouteAttempts: 2, onDecline: FAULT, onExpired: FAULT}
    - name: child
      on: {scopeActivated: {}}
      subCase:
        description: itself
        name: every-key
        namespace: tests
        version: "1.0"
        inputMapping: .in
        outputMapping: .out
        maxRecursionDepth: 1
        groupId: group
        totalInGroup: 1
        requiredCount: 1
        onThresholdReached: CANCEL
    - {name: loose, on: {schedule: {at: .due}}, subCase: {name: every-key, waitForCompletion: false}}
    - name: ask
      on: {contextChange: {filter: .ask}}
      humanTask:
        title: Decide
        candidateUsers: [u1]
        candidateGroups: .groups
        excludeUsers: [maker]
        expiresIn: 1h
        inputMapping: .in
        outputMapping: .out
        scope: desk
        types: [review]
        quorum: {instances: 2, required: 1}
    - name: ask-again
      on: {schedule: {every: 1h}}
      humanTask: {titleExpression: .t, expiresInExpression: .e, scopeExpression: .s, outcomes: [later]}
    - name: script
      on: {cloudEvent: go}
      steps:
        - step: a
          action: far
          data: {v: "${var.v}"}
          when: "true"
          forEach: {in: [1], as: n, parallel: true}
          loop: {count: 2, until: .done}
          on-error: [{fail: "no"}]
          timeout: 1s
          wait: go
          retry: 2
          semaphore: {name: s, permits: 2}
          delay: 1s
          signal: done
          publish: {channel: c, data: 1}
        - {block: [{parallel: [{barrier: {await: [a], timeout: 1s}}]}], mutex: m, loop: 2}
        - {if: .a, then: [], else: [], semaphore: s}
        - {match: 1, cases: [{pattern: 1, guard: .g, steps: []}, {default: []}]}
        - {try: [], catch: [], finally: []}
        - select: [{subscribe: c, steps: [{delay: 1s}]}, {wait: go}, {after: 1s}]
        - quorum: {of: [a], required: 1, mandatory: [a], agreeOn: .x, onThresholdReached: CANCEL, timeout: 1s}
