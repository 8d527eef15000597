cases:
  - name: an unknown line is reported, and the rest is priced
    expect:
      output: {total: 16, problems: [We do not sell quill.]}

  - name: an empty basket costs nothing
    input: {lines: []}
    expect:
      output: {total: 0, problems: []}
