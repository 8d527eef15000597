description: Fails on the first event that it receives. A retry resumes from there, and receives the second.
labels: {scenario: "{{ input.scenario }}"}
on_failure: alarm
nodes:
  - {id: draw, type: transform, config: {value: "{{ uuid() }}"}, next: listen}
  - id: listen
    type: wait
    config: {event: {name: review, key: "{{ input.scenario }}"}}
    guards: {post: [{check: "{{ result == 'good' }}", message: it is bad}]}
