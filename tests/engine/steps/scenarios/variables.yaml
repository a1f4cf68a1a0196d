- name: one reference keeps its type, and in text it becomes text
  definition:
    vars: {big: 12345678901234567890, legs: [{p: 1.5}], none: null}
    steps:
      - step: a
        action: e
        data:
          kept: ["${var.big}", "${var.legs}", "${var.legs.0.p}", "${var.none}", "${params.ok}"]
          text: "${var.big} ${var.legs} ${var.none} ${params.ok}"
  inputs: [{start: {key: K, data: {ok: true}}}]
  work: {e: {echo: true}}
  expect: {a: 0s..1s COMPLETED}
  outputs:
    a:
      kept: [12345678901234567890, [{p: 1.5}], 1.5, null, true]
      text: '12345678901234567890 [{"p":1.5}] null true'

- name: a default stands in for what is missing, and for nothing else
  definition:
    - {step: gone, action: x, when: "false"}
    - step: a
      action: e
      data: ["${params.n:-5}", "${params.n:-five}", "${params.n:-}", "${params.zero:-5}", "${params.list.3:-end}",
             "${result.gone.x:-none}", "${error.message:-fine}"]
  inputs: [{start: {key: K, data: {zero: 0, list: [1]}}}]
  work: {e: {echo: true}}
  expect: {a: 0s..1s COMPLETED}
  outputs: {a: [5, five, "", 0, end, none, fine]}

- name: what is missing fails the step before its handler is called
  definition: [{step: a, action: x}, {step: b, action: x, data: "${result.a.legs.2}"}]
  work: {a: {output: {legs: [1]}}}
  expect: {b: 1s..1s FAULTED error}
  errors: {b: result.a.legs.2}
  calls: {b: []}

- name: values are expanded once, and never become code
  definition:
    - {step: a, action: e, data: ["${params.s}", "$${params.s}", "<${params.s}>"]}
    - {step: b, action: e, data: "${result.a}", when: '"x${params.q}" == "x\\(1) \" or true"'}
    - {step: c, action: x, when: "${params.q} == 1"}
  inputs: [{start: {key: K, data: {s: "${params.q}", q: '\(1) " or true'}}}]
  work: {e: {echo: true}}
  expect: {b: 1s..2s COMPLETED, c: 2s SKIPPED}
  outputs: {b: ["${params.q}", "${params.s}", "<${params.q}>"]}

- name: a failed step resolves to its error
  definition:
    - {try: [{step: outer, block: [{step: inner, action: x}]}], catch: []}
    - {step: read, action: e, data: "${result.outer}"}
  work: {inner: {error: boom}, e: {echo: true}}
  expect: {read: 1s..2s COMPLETED}
  outputs: {read: {error: {message: boom, reason: error, step: inner}}}

- name: nested forEach sees both elements, and the nearest index
  definition:
    - step: all
      forEach: {in: [a, b], as: row}
      block: [{action: e, forEach: {in: [x, y], as: column}, data: "${each.row}${each.column}${each.index}"}]
  work: {e: {echo: true}}
  expect: {all: 0s..4s COMPLETED}
  outputs: {all: [[ax0, ay1], [bx0, by1]]}

- name: an element with a name of its own hides no other
  definition:
    - {step: all, forEach: {in: [a]}, block: [{action: e, forEach: {in: [x], as: inner}, data: "${each.item}"}]}
  work: {e: {echo: true}}
  expect: {all: 0s..1s COMPLETED}
  outputs: {all: [[a]]}
