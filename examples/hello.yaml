name: Hello
description: The smallest workflow. It greets `name`, or the world.
nodes:
  - id: greet
    type: transform
    config:
      value: {greeting: "Hello, {{ input.name | default('world') }}!"}
