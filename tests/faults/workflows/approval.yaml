description: Both assignees must approve. A rejection or a cancel compensates the call that notified them.
labels: {scenario: "{{ input.scenario }}"}
nodes:
  - id: notify
    type: http
    config:
      method: POST
      url: "{{ secrets.REMOTE }}/{{ input.scenario }}/notify"
      json: {finance: "{{ approval_url('ask', 'finance') }}", legal: "{{ approval_url('ask', 'legal') }}"}
    retry: &retry {max_attempts: 50, delay: 100ms, backoff: 1}
    next: {success: ask, undo: retract}
  - {id: ask, type: approval, config: {title: Well, assignees: [finance, legal], mode: all}}
  - id: retract
    type: http
    config: {method: POST, url: "{{ secrets.REMOTE }}/{{ input.scenario }}/retract", json: "{{ error.code }}"}
    retry: *retry
output: "{{ nodes.ask.decisions | map(attribute='comment') | list }}"
