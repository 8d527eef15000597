description: One at a time for each account.
labels: {scenario: "{{ input.scenario }}", account: "{{ input.account }}"}
concurrency: {limit: 1, key: "{{ input.account }}"}
nodes:
  - {id: hold, type: delay, config: {duration: 50ms}, next: mine}
  - {id: mine, type: condition, config: {when: "{{ input.account == 0 }}"}}
