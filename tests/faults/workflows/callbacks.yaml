description: Two iterations at once. Each hands out its callback URL before its wait opens.
labels: {scenario: "{{ input.scenario }}"}
nodes:
  - {id: each, type: loop, config: {items: 2, concurrency: 2, collect: true}, next: {body: notify}}
  - id: notify
    type: http
    config:
      method: POST
      url: "{{ secrets.REMOTE }}/{{ input.scenario }}/notify{{ loop.index }}"
      json: "{{ callback_url('paid') }}"
    retry: {max_attempts: 50, delay: 100ms, backoff: 1}
    next: paid
  - {id: paid, type: wait}
output: "{{ nodes.each.results }}"
