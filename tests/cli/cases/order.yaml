input_schema: {type: object}
labels: {order: "{{ input.order }}"}
triggers:
  - {type: webhook, auth: {scheme: none}, when: "{{ input.order != 0 }}"}
nodes:
  - id: paid
    type: wait
    config: {when: "{{ payload.paid }}"}
    timeout: 30d
    next: agree
  - id: agree
    type: approval
    config: {title: Ship it?, assignees: [finance, legal], mode: all}
    next: ship
  - id: ship
    type: subflow
    config: {workflow: shipping}
