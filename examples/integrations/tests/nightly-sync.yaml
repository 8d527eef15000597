answers:
  store: {status: 204}
cases:
  - name: it follows the cursor, and waits out a 429
    answers:
      fetch:
        - body: {items: [{id: 1}, {id: 2}], next_cursor: b}
        - {status: 429, headers: {Retry-After: "60"}}
        - body: {items: [{id: 3}], next_cursor: null}
    expect:
      output: {pages: 2, contacts: 3}
      nodes:
        fetch: {attempts: 2, input: {query: {cursor: b}}}

  - name: a refused key is not tried again
    answers:
      fetch: {status: 401}
    expect:
      status: failed
      nodes:
        fetch: {attempts: 1}
