cases:
  - name: it keeps the three commonest words, in any case
    input: {text: a B b c C c d D d d}
    expect:
      output: {d: 4, c: 3, b: 2}
