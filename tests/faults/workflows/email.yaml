description: Mails what a script has computed.
labels: {scenario: "{{ input.scenario }}"}
nodes:
  - id: square
    type: script
    config: {code: "n * n", inputs: {n: "{{ input.amount }}"}}
    retry: &retry {max_attempts: 50, delay: 100ms, backoff: 1}
    next: mail
  - id: mail
    type: email
    config: {from: flows@example.com, to: finance@example.com, subject: "{{ input.scenario }}", text: "{{ prev }}"}
    retry: *retry
output: ["{{ nodes.square }}", "{{ nodes.mail.message_id }}"]
