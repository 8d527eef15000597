answers:
  get: {body: {stock: 3}}
cases:
  - name: a mail is sent and a script runs with no answer written
    expect:
      path: [each, get, notify, add]
      output: 10
      nodes:
        get:
          input: {url: "https://shop.example/items/0", headers: {X-Key: "***"}}
          output: {status: 200, body: {stock: 3}}
        notify: {input: {subject: 1 done}}
  - name: a passing fault is tried again
    answers:
      get: [{status: 503}, {fail: refused}, {status: 201}]
    expect:
      nodes: {get: {attempts: 3, output: {status: 201}}}
  - name: Retry-After is honoured
    answers:
      get: [{status: 429, headers: {Retry-After: 600}}, {}]
  - name: a lasting fault is not
    answers:
      get: {status: 404}
    expect:
      status: failed
      error: {code: http_status, node: get, details: {status: 404}}
      nodes: {get: {attempts: 1}, notify: {runs: 0}}
  - name: a late response is a timeout
    answers:
      get: {after: 11s}
    expect:
      status: failed
      error: {code: timeout}
      nodes: {get: {attempts: 3}}
  - name: a rate spaces calls out
    input: {calls: 7}
  - name: a script can be stood in for
    answers:
      add: {output: null}
    expect: {output: null}
  - name: a mail can fail
    answers:
      notify: {fail: mailbox full}
    expect: {status: failed, error: {message: mailbox full}}
