description: Ticks every second, and catches up on those that it missed.
labels: {tick: "{{ trigger.scheduled_at | timestamp | int }}"}
triggers:
  - {type: cron, expression: "* * * * * *", missed: all}
nodes:
  - {id: tick, type: transform, config: {value: null}}
