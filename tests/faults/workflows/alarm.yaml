description: Reports to the remote service which execution has failed.
labels: {scenario: "{{ input.labels.scenario }}"}
nodes:
  - id: notify
    type: http
    config: {method: POST, url: "{{ secrets.REMOTE }}/{{ input.labels.scenario }}/alarm", json: "{{ input.id }}"}
    retry: {max_attempts: 50, delay: 100ms, backoff: 1}
output: "{{ input.error.code }}"
