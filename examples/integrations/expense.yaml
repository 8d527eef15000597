name: Expense
description: Emails a manager a link to approve an expense, reminds them after two days, and notifies the employee.
input_schema:
  type: object
  required: [employee, manager, amount, purpose]
  properties:
    employee: {type: string, description: An email address.}
    manager: {type: string, description: An email address.}
    amount: {type: number, exclusiveMinimum: 0}
    purpose: {type: string}
labels: {employee: "{{ input.employee }}"}
nodes:
  - id: review
    type: approval
    config:
      title: "{{ input.employee }} claims {{ input.amount }} EUR"
      assignees: ["{{ input.manager }}"]
      details: {Purpose: "{{ input.purpose }}"}
      form:
        type: object
        required: [cost_centre]
        properties:
          cost_centre: {title: Cost centre, enum: [sales, research, office]}
    timeout: 7d
    next: {meanwhile: ask, success: approved, rejected: rejected, timeout: expired}

  - id: ask
    type: email
    config:
      to: "{{ input.manager }}"
      subject: "An expense to approve: {{ input.amount }} EUR"
      text: |
        {{ input.employee }} claims {{ input.amount }} EUR for: {{ input.purpose }}

        Approve or reject it at {{ approval_url('review', input.manager) }}
    retry: {max_attempts: 10}
    next: reminder_delay

  - id: reminder_delay
    type: delay
    config: {duration: 2d}
    next: remind

  - id: remind
    type: email
    config:
      to: "{{ input.manager }}"
      subject: "Reminder: an expense of {{ input.amount }} EUR is waiting"
      text: "Approve or reject it at {{ approval_url('review', input.manager) }}"
    retry: {max_attempts: 10}
    next: {error: never_mind}

  - id: never_mind
    type: transform
    description: A failed reminder must not fail the approval.
    config: {value: "{{ error.message }}"}

  - id: approved
    type: transform
    config:
      value: {outcome: approved, note: "Booked to {{ prev.decisions[0].data.cost_centre }}."}
    next: tell

  - id: rejected
    type: transform
    config:
      value: {outcome: rejected, note: "{{ error.details.decisions[0].comment | default('No reason was given.') }}"}
    next: tell

  - id: expired
    type: transform
    config:
      value: {outcome: not decided, note: Nobody answered within a week. Please send it again.}
    next: tell

  - id: tell
    type: email
    config:
      to: "{{ input.employee }}"
      subject: "Your expense of {{ input.amount }} EUR was {{ prev.outcome }}"
      text: "{{ prev.note }}"
    retry: {max_attempts: 10}
    output: "{{ prev }}"
