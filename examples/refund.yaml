name: Refund
description: 'A refund over 100 needs an approval. Try the input {"order": "A-7", "amount": 250}.'
input_schema:
  type: object
  required: [order, amount]
  properties:
    order: {type: string}
    amount: {type: number, exclusiveMinimum: 0}
labels: {order: "{{ input.order }}"}
nodes:
  - id: large
    type: condition
    config: {when: "{{ input.amount > 100 }}"}
    next: {true: review, false: pay}

  - id: review
    type: approval
    config:
      title: "Refund {{ input.amount }} for order {{ input.order }}?"
      assignees: [finance]
      details: "{{ input }}"
    timeout: 2d
    next: {success: pay, rejected: decline}

  - id: pay
    type: transform
    config:
      value: {order: "{{ input.order }}", refunded: "{{ input.amount }}"}

  - id: decline
    type: transform
    config:
      value:
        order: "{{ input.order }}"
        refunded: 0
        reason: "{{ error.details.decisions[0].comment }}"
