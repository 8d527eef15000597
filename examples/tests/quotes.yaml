cases:
  - name: a silent carrier is left out
    expect:
      output: {carrier: rail, price: 12}

  - name: a cheaper one that answers in time wins
    answers:
      air: {after: 2.5s, output: {carrier: air, price: 9}}
    expect:
      output: {carrier: air, price: 9}
