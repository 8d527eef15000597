description: A callback races its wait's timeout.
labels: {scenario: "{{ input.scenario }}"}
nodes:
  - id: notify
    type: http
    config: {method: POST, url: "{{ secrets.REMOTE }}/{{ input.scenario }}/notify", json: "{{ callback_url('paid') }}"}
    retry: {max_attempts: 50, delay: 100ms, backoff: 1}
    next: paid
  - {id: paid, type: wait, timeout: 300ms, next: {timeout: late}}
  - {id: late, type: transform, config: {value: late}}
