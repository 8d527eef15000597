name: Basket
description: Prices each line in a loop. An invalid line is reported, and the others are still priced.
variables:
  prices: {pen: 2, ink: 5, paper: 4}
  sample: [{sku: pen, count: 3}, {sku: quill, count: 1}, {sku: ink, count: 2}]
nodes:
  - id: lines
    type: loop
    config:
      items: "{{ input.lines | default(vars.sample) }}"
      on_error: continue
      collect: true
    next: {body: sold}

  - id: sold
    type: condition
    config: {when: "{{ loop.item.sku in vars.prices }}"}
    next: {true: price, false: unknown}

  - id: price
    type: transform
    config: {value: "{{ vars.prices[loop.item.sku] * loop.item.count }}"}

  - id: unknown
    type: fail
    config: {code: unknown_sku, message: "We do not sell {{ loop.item.sku }}."}
output:
  total: "{{ nodes.lines.results | select('number') | sum }}"
  problems: "{{ nodes.lines.errors | map(attribute='message') }}"
