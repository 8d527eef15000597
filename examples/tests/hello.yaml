cases:
  - name: it greets the world
    expect:
      output: {greeting: "Hello, world!"}

  - name: it greets by name
    input: {name: Ada}
    expect:
      output: {greeting: "Hello, Ada!"}
