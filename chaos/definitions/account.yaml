# Its postings are numbered, so that one which is lost, doubled or moved shows.
name: account
spec:
  completion: {doneWhen: .last}
  bindings:
    - {name: post, on: {cloudEvent: account.posted}, repeatable: true, capability: post}
