name: Payment
description: Sends an invoice, then pauses until its callback URL is called with a `receipt`.
nodes:
  - id: invoice
    type: transform
    description: A real workflow would send this URL to its payment provider.
    config:
      value: {notify: "{{ callback_url('paid') }}"}
    next: paid

  - id: paid
    type: wait
    config:
      schema: {type: object, required: [receipt]}
    timeout: 7d
    next: {success: thank, timeout: overdue}

  - id: thank
    type: transform
    config:
      value: {paid: true, receipt: "{{ nodes.paid.receipt }}"}

  - id: overdue
    type: fail
    config: {code: overdue, message: Not paid within a week.}
