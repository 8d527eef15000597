description: Sends a value that it has just generated to a remote service that fails once, and then again under a rate.
labels: {scenario: "{{ input.scenario }}"}
nodes:
  - {id: draw, type: transform, config: {value: "{{ uuid() }}"}, next: charge}
  - id: charge
    type: http
    config:
      method: POST
      url: "{{ secrets.REMOTE }}/{{ input.scenario }}/charge"
      query: {failures: 1}
      json: "{{ nodes.draw }}"
    retry: &retry {max_attempts: 50, delay: 100ms, backoff: 1}
    next: rest
  - {id: rest, type: delay, config: {duration: 200ms}, next: ship}
  - id: ship
    type: http
    config: {method: POST, url: "{{ secrets.REMOTE }}/{{ input.scenario }}/ship", json: "{{ nodes.draw }}"}
    retry: *retry
    rate: {limit: 100, per: 1s}
output: ["{{ nodes.draw }}", "{{ nodes.charge.body }}", "{{ nodes.ship.body }}"]
