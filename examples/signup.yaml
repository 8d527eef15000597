name: Sign-up
description: >-
  Greets a new user through the workflow `hello`, then waits for an event, with two reminders meanwhile.
  Try the input {"user": "ada"}, then `switchyard emit confirmed ada`.
input_schema:
  type: object
  required: [user]
  properties:
    user: {type: string, minLength: 1}
concurrency: {limit: 1, key: "{{ input.user }}"}
variables: {reminders: 0}
nodes:
  - id: welcome
    type: subflow
    config: {workflow: hello, input: {name: "{{ input.user }}"}}
    next: confirmed

  - id: confirmed
    type: wait
    config:
      event: {name: confirmed, key: "{{ input.user }}"}
    timeout: 3d
    next: {meanwhile: nudges}

  - id: nudges
    type: loop
    config: {items: 2}
    next: {body: a_day}

  - id: a_day
    type: delay
    config: {duration: 1d}
    next: remind

  - id: remind
    type: set
    config:
      variables: {reminders: "{{ vars.reminders + 1 }}"}
output: {welcome: "{{ nodes.welcome.greeting }}", reminders: "{{ vars.reminders }}"}
