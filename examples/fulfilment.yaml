name: Order fulfilment
description: >-
  Reserves stock, charges the card, and waits for the carrier. If the parcel is lost or late, or the
  execution is cancelled, the charge is refunded and then the stock released.
  Try the input {"order": "A-7", "amount": 40}.
input_schema:
  type: object
  required: [order, amount]
  properties:
    order: {type: string}
    amount: {type: number, exclusiveMinimum: 0}
labels: {order: "{{ input.order }}"}
# Transforms stub the HTTP requests. integrations/paid-order.yaml sends real ones.
nodes:
  - id: reserve
    type: transform
    config:
      value: {reservation: "stock-{{ input.order }}"}
    next: {success: charge, undo: release}

  - id: release
    type: transform
    config:
      value: {released: "{{ prev.reservation }}"}   # In a compensation, `prev` is the compensated node's output.

  - id: charge
    type: transform
    guards:
      pre:
        - {check: "{{ input.amount <= 1000 }}", message: The card's limit is 1000.}
    config:
      value: {charge: "card-{{ input.order }}", amount: "{{ input.amount }}"}
    next: {success: delivery, undo: refund}

  - id: refund
    type: transform
    config:
      value: {refunded: "{{ prev.charge }}", because: "{{ error.message }}"}

  - id: delivery
    type: wait
    description: 'Send a callback with {"status": "delivered"}, or with {"status": "lost"}.'
    config:
      schema: {type: object, required: [status]}
    guards:
      post:
        - {check: "{{ result.status == 'delivered' }}", message: "The parcel is {{ result.status }}."}
    timeout: 14d
output: {order: "{{ input.order }}", charge: "{{ nodes.charge.charge }}", delivered: true}
