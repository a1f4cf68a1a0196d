# One relative's answer. A no, or two days of silence, is one lost vote and no veto.
name: ballot
spec:
  bindings:
    - name: answer
      on: {scopeActivated: {}}
      humanTask:
        titleExpression: '"Shall we go to \(.place)?"'
        candidateUsers: .voter
        expiresIn: 2d
