description: Notifies its parent by an event, and again by its output.
labels: {scenario: "{{ input.scenario }}"}
nodes:
  - {id: notify, type: emit, config: {name: inside, key: "{{ input.scenario }}", payload: "{{ input.amount + 1 }}"}}
output: "{{ input.amount + 2 }}"
