name: Paid order
description: >-
  Stripe says that a card payment is authorised. Charge it, book a parcel, and wait for the carrier.
  If the parcel does not arrive, cancel the shipment and refund the charge.
triggers:
  - type: webhook
    auth: {scheme: stripe, secret: STRIPE_WEBHOOK}
    when: "{{ input.type == 'payment_intent.amount_capturable_updated' }}"
    idempotency_key: "{{ input.id }}"   # Stripe may send an event more than once.
labels: {order: "{{ input.data.object.metadata.order }}"}
nodes:
  - id: charge
    type: http
    config:
      method: POST
      url: "https://api.stripe.com/v1/payment_intents/{{ input.data.object.id }}/capture"
      headers: {Authorization: "Bearer {{ secrets.STRIPE_KEY }}"}
    retry: {max_attempts: 8}
    output: {payment: "{{ result.body.id }}"}
    next: {success: book, undo: refund}

  - id: refund
    type: http
    config:
      method: POST
      url: https://api.stripe.com/v1/refunds
      headers: {Authorization: "Bearer {{ secrets.STRIPE_KEY }}"}
      form: {payment_intent: "{{ prev.payment }}"}
    retry: {max_attempts: 30}   # A compensation has no fallback, so it gets more attempts.

  - id: book
    type: http
    config:
      method: POST
      url: https://carrier.example/shipments
      headers: {Authorization: "Bearer {{ secrets.CARRIER_KEY }}"}
      json:
        reference: "{{ input.data.object.metadata.order }}"
        address: "{{ input.data.object.shipping }}"
        notify: "{{ callback_url('delivery') }}"
    retry: {max_attempts: 8}
    output: {shipment: "{{ result.body.id }}"}
    next: {success: delivery, undo: recall}

  - id: recall
    type: http
    config:
      method: DELETE
      url: "https://carrier.example/shipments/{{ prev.shipment }}"
      headers: {Authorization: "Bearer {{ secrets.CARRIER_KEY }}"}
      expect: [200, 204, 404]   # A repeated DELETE returns 404.
    retry: {max_attempts: 8}

  - id: delivery
    type: wait
    description: The carrier reports every scan. Only the last one ends the wait.
    config:
      schema: {type: object, required: [status]}
      when: "{{ payload.status in ['delivered', 'lost', 'returned'] }}"
    guards:
      post:
        - {check: "{{ result.status == 'delivered' }}", message: "The parcel was {{ result.status }}."}
    timeout: 14d
output: {payment: "{{ nodes.charge.payment }}", shipment: "{{ nodes.book.shipment }}"}
