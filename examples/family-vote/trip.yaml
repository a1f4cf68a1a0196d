# Each relative is asked in a child case of their own. Two yeses book the trip, and the third is let off.
name: trip
spec:
  bindings:
    - name: ask-parent
      on: &proposed {cloudEvent: {type: trip.proposed, as: trip}}
      subCase: &ballot
        name: ballot
        inputMapping: "{voter: .trip.family.parent, place: .trip.place}"
        groupId: family
        totalInGroup: 3
        requiredCount: 2
        onThresholdReached: CANCEL

    - name: ask-sibling
      on: *proposed
      subCase: {<<: *ballot, inputMapping: "{voter: .trip.family.sibling, place: .trip.place}"}

    - name: ask-grandparent
      on: *proposed
      subCase: {<<: *ballot, inputMapping: "{voter: .trip.family.grandparent, place: .trip.place}"}

    - name: book
      on: *proposed
      requires: {bindings: [family]}
      capability: booking
