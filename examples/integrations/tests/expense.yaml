cases:
  - name: a prompt approval needs no reminder
    input: &claim {employee: employee@example.com, manager: manager@example.com, amount: 80, purpose: Train}
    answers:
      review: {after: 3h, approve: manager@example.com, data: {cost_centre: sales}}
    expect:
      output: {outcome: approved, note: Booked to sales.}
      nodes:
        remind: {runs: 0}

  - name: a reminder that cannot be sent leaves the approval open
    input: *claim
    answers:
      remind: {fail: The mail server is down}
      review: {after: 3d, reject: manager@example.com}
    expect:
      output: {outcome: rejected, note: No reason was given.}
      nodes:
        remind: {status: failed}

  - name: after a week the employee is told
    input: *claim
    expect:
      path: [review, ask, reminder_delay, remind, expired, tell]
