inputs:
  - event: {type: invoice.received, subject: I1, data: {text: ..., submittedBy: maker}}
  - {at: 10m, vote: {key: I1, item: pay, voter: u1, groups: [treasury], outcome: approve}}
  - {at: 20m, vote: {key: I1, item: pay, voter: u2, groups: [treasury], outcome: reject}}
  - {at: 30m, vote: {key: I1, item: pay, voter: u3, groups: [treasury], outcome: approve}}
work:
  model-a: {output: &agreed {account: ACC-7, amount: 900}}
  model-b: {takes: 2s, output: {account: ACC-7, amount: 41}}
  model-c: {takes: 3s, output: *agreed}
  pay: [{propose: {type: payment, parameters: *agreed}}, {output: {paid: *agreed}}]
