cases:
  - name: confirming stops the reminders
    input: {user: ada}
    answers:
      confirmed: {after: 36h}
    expect:
      output: {welcome: "Hello, ada!", reminders: 1}

  - name: it gives up after two reminders
    input: {user: ada}
    expect:
      status: failed
      error: {code: timeout}
      nodes:
        remind: {runs: 2}
