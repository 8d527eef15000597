nodes:
  - id: each
    type: loop
    config: {items: "{{ input.calls | default(1) }}", concurrency: 10}
    next: {body: get, success: notify}
  - id: get
    type: http
    config: {url: "https://shop.example/items/{{ loop.index }}", headers: {X-Key: "{{ secrets.SHOP }}"}}
    retry: {max_attempts: 3}
    rate: {limit: 3, per: 1m}
    timeout: 10s
  - id: notify
    type: email
    config: {to: sales@shop.example, subject: "{{ prev.count }} done", text: Done.}
    next: add
  - id: add
    type: script
    config: {code: "sum(range(n))", inputs: {n: 5}}
