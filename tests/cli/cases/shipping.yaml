nodes:
  - id: pack
    type: task
    config: {queue: warehouse}
    retry: {max_attempts: 2}
    timeout: 1h
    output: {parcel: "{{ result }}", started_by: "{{ trigger.workflow }}"}
