inputs:
  - event:
      type: trip.proposed
      subject: summer
      data: {place: the coast, family: {parent: u1, sibling: u2, grandparent: u3}}
  - {at: 1h, vote: {definition: ballot, key: trip/summer/ask-parent, item: answer, voter: u1, outcome: approve}}
  - {at: 5h, vote: {definition: ballot, key: trip/summer/ask-grandparent, item: answer, voter: u3, outcome: approve}}
