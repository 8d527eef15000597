description: A call fails while the messages that it requested are in flight. The retry must get all of them.
labels: {scenario: "{{ input.scenario }}"}
on_failure: alarm
nodes:
  - {id: fork, type: parallel, next: {lanes: [paid, received, ask, notify]}}
  - {id: paid, type: wait}
  - {id: received, type: wait, config: {event: {name: racing, key: "{{ input.scenario }}"}}}
  - {id: ask, type: approval, config: {title: Pay, assignees: [finance, legal], mode: all}}
  - id: notify
    type: http
    config:
      method: POST
      url: "{{ secrets.REMOTE }}/{{ input.scenario }}/notify"
      json:
        nonce: "{{ uuid() }}"
        callback: "{{ callback_url('paid') }}"
        finance: "{{ approval_url('ask', 'finance') }}"
        legal: "{{ approval_url('ask', 'legal') }}"
output: ["{{ nodes.paid }}", "{{ nodes.received }}", "{{ nodes.ask.decisions | map(attribute='comment') }}"]
