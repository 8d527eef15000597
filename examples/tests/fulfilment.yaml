cases:
  - name: a delivered parcel undoes nothing
    input: {order: A-7, amount: 40}
    answers:
      delivery: {output: {status: delivered}}
    expect:
      path: [reserve, charge, delivery]
      output: {order: A-7, charge: card-A-7, delivered: true}

  - name: a lost parcel undoes both steps, newest first
    input: {order: A-7, amount: 40}
    answers:
      delivery: {output: {status: lost}}
    expect:
      status: failed
      path: [reserve, charge, delivery, refund, release]
      nodes:
        refund: {output: {refunded: card-A-7, because: The parcel is lost.}}

  - name: so does silence
    input: {order: A-7, amount: 40}
    expect:
      status: failed
      error: {code: timeout}
      path: [reserve, charge, delivery, refund, release]

  - name: a charge that failed is not refunded
    input: {order: A-7, amount: 5000}
    expect:
      status: failed
      path: [reserve, charge, release]
