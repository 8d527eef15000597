description: Only computes. Adds up the even amounts before the first 0, and doubles and triples that.
labels: {scenario: "{{ input.scenario }}"}
triggers:
  - {type: webhook, auth: {scheme: none}, idempotency_key: "{{ input.scenario }}"}
variables: {sum: 0}
nodes:
  - {id: each, type: loop, config: {items: "{{ input.amounts }}"}, next: {body: sort, success: attempt}}
  - id: sort
    type: switch
    config:
      cases:
        - {when: "{{ loop.item == 0 }}", port: zero}
        - {when: "{{ loop.item % 2 == 1 }}", port: odd}
    next: {zero: stop, odd: skip, default: add}
  - {id: stop, type: break}
  - {id: skip, type: continue}
  - {id: add, type: set, config: {variables: {sum: "{{ vars.sum + loop.item }}"}}}
  - {id: attempt, type: try, next: {body: refuse, error: both}}
  - {id: refuse, type: fail, config: {message: on purpose}}
  - {id: both, type: parallel, config: {join: joined}, next: {lanes: [double, triple]}}
  - {id: double, type: transform, config: {value: "{{ vars.sum * 2 }}"}}
  - {id: triple, type: transform, config: {value: "{{ vars.sum * 3 }}"}}
  - {id: joined, type: join, next: done}
  - {id: done, type: end, config: {output: ["{{ nodes.double }}", "{{ nodes.triple }}"]}}
