answers:
  paid: {output: {paid: true}}
  agree: {approve: [finance, legal]}
  shipping.pack: {output: 7}
cases:
  - name: a child in the same directory is found
    input: {order: 1}
    expect:
      output: {parcel: 7, started_by: order}
      labels: {order: 1}
  - name: a month passes at once
    input: {order: 1}
    answers:
      paid: {silence: true}
    expect: {status: failed, error: {code: timeout, node: paid}}
  - name: an ignored callback is followed by the next
    input: {order: 1}
    answers:
      paid: [{output: {paid: false}}, {after: 2d, output: {paid: true}}]
    expect: {output_has: {parcel: 7}}
  - name: an approval that lacks a decision stays open
    input: {order: 1}
    answers:
      agree: {approve: finance}
    expect: {status: in_progress, waiting: [agree]}
  - name: a rejection
    input: {order: 1}
    answers:
      agree: {approve: finance, reject: legal}
    expect: {status: rejected}
  - name: a task that times out is offered again
    input: {order: 1}
    answers:
      shipping.pack: [{silence: true}, {output: 8}]
    expect: {output_has: {parcel: 8}}
  - name: a worker can rule out another attempt
    input: {order: 1}
    answers:
      shipping.pack: [{fail: out of stock, retryable: false}, {output: 8}]
    expect: {status: failed, error: {code: task, message: out of stock}}
  - name: an input that does not fit
    input: []
    expect: {status: refused}
  - name: an input that breaks the labels
    expect: {status: refused}
  - name: a webhook that its filter ignores
    input: {order: 0}
    trigger: {type: webhook}
    expect: {status: ignored}
