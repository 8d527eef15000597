name: Quotes
description: Queries three carriers in parallel, and picks the cheapest that responds within three seconds.
nodes:
  - id: ask
    type: parallel
    config: {mode: all_settled, join: answered}
    next: {lanes: [road, rail, air]}

  - id: road
    type: delay
    config: {duration: 1s}
    output: {carrier: road, price: 18}

  - id: rail
    type: delay
    config: {duration: 2s}
    output: {carrier: rail, price: 12}

  - id: air
    type: wait
    description: Completes only if you send its callback before the timeout, with a `carrier` and a `price`.
    config:
      schema: {type: object, required: [carrier, price], properties: {price: {type: number}}}
    timeout: 3s

  - id: answered
    type: join
    next: cheapest

  - id: cheapest
    type: transform
    config: {value: "{{ prev.results | items | map('last') | min(attribute='price') }}"}
