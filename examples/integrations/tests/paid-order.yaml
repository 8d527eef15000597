answers:
  charge: {body: {id: pi_1}}
  book: {status: 201, body: {id: parcel-1}}
  recall: {status: 204}
  refund: {body: {id: re_1}}
cases:
  - name: scans are ignored until the parcel is delivered
    trigger: {type: webhook}
    input: &authorised
      id: evt_1
      type: payment_intent.amount_capturable_updated
      data: {object: {id: pi_1, metadata: {order: A-7}, shipping: null}}
    answers:
      delivery:
        - {after: 1d, output: {status: in_transit}}
        - {after: 1d, output: {status: delivered}}
    expect:
      output: {payment: pi_1, shipment: parcel-1}

  - name: two weeks of silence recall the parcel and refund the charge
    input: *authorised
    expect:
      status: failed
      path: [charge, book, delivery, recall, refund]

  - name: the refund is made even if the recall fails
    input: *authorised
    answers:
      delivery: {output: {status: lost}}
      recall: {status: 500}
    expect:
      status: failed
      error: {message: The parcel was lost., undo_failures: [{node: recall, code: http_status}]}
      nodes:
        refund: {status: completed}

  - name: other events start nothing
    trigger: {type: webhook}
    input: {id: evt_2, type: customer.created}
    expect: {status: ignored}
