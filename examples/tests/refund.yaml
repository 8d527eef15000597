cases:
  - name: a small refund needs nobody
    input: {order: A-7, amount: 100}
    expect:
      path: [large, pay]

  - name: finance approves a large one
    input: {order: A-7, amount: 250}
    answers:
      review: {approve: finance}
    expect:
      output: {order: A-7, refunded: 250}

  - name: a rejection passes its comment on
    input: {order: A-7, amount: 250}
    answers:
      review: {reject: finance, comment: Worn}
    expect:
      output: {order: A-7, refunded: 0, reason: Worn}

  - name: with no decision it fails
    input: {order: A-7, amount: 250}
    expect:
      status: failed
      error: {code: timeout, node: review}

  - name: it needs an amount
    input: {order: A-7}
    expect: {status: refused}
