description: A task whose first attempt fails.
labels: {scenario: "{{ input.scenario }}"}
nodes:
  - id: work
    type: task
    config: {queue: work, input: "{{ input.scenario }}", max_deliveries: 100}
    retry: {max_attempts: 2, delay: 100ms}
