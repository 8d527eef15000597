description: Receives one event from outside, and one from its child.
labels: {scenario: "{{ input.scenario }}"}
nodes:
  - {id: outside, type: wait, config: {event: {name: outside, key: "{{ input.scenario }}"}}, next: both}
  - {id: both, type: parallel, next: {lanes: [child, inside]}}
  - id: child
    type: subflow
    config: {workflow: child, input: {scenario: "{{ input.scenario }}", amount: "{{ nodes.outside }}"}}
  - {id: inside, type: wait, config: {event: {name: inside, key: "{{ input.scenario }}"}}}
output: ["{{ nodes.child }}", "{{ nodes.inside }}"]
