cases:
  - name: a callback pays the invoice
    answers:
      paid: {after: 2d, output: {receipt: R-1}}
    expect:
      output: {paid: true, receipt: R-1}

  - name: after a week it is overdue
    expect:
      status: failed
      error: {code: overdue}
