name: Deploy
description: >-
  A release on GitHub goes to staging, and to production once somebody approves it. If it is not healthy
  there, the version before it is put back. A worker does the deploying: see deploy-worker.py.
triggers:
  - type: webhook
    auth: {scheme: github, secret: GITHUB_WEBHOOK}
    when: "{{ trigger.headers['x-github-event'] == 'release' and input.action == 'published' }}"
    idempotency_key: "{{ trigger.headers['x-github-delivery'] }}"
concurrency: {limit: 1, key: "{{ input.repository.full_name }}"}
labels: {version: "{{ input.release.tag_name }}"}
nodes:
  - id: staging
    type: task
    config:
      queue: deploys
      input: {action: deploy, to: staging, version: "{{ input.release.tag_name }}"}
    timeout: 15m
    retry: {max_attempts: 2}
    next: gate

  - id: gate
    type: approval
    config:
      title: "Deploy {{ input.release.tag_name }} to production?"
      assignees: [release-manager]
    timeout: 1d
    next: production

  - id: production
    type: task
    config:
      queue: deploys
      input: {action: deploy, to: production, version: "{{ input.release.tag_name }}"}
    timeout: 15m
    next: {success: check, undo: roll_back}

  - id: check
    type: task
    config:
      queue: deploys
      input: {action: check, to: production, version: "{{ input.release.tag_name }}"}
    timeout: 5m

  - id: roll_back
    type: task
    config:
      queue: deploys
      input: {action: deploy, to: production, version: "{{ prev.previous }}"}
    timeout: 15m
    retry: {max_attempts: 3}
output: {deployed: "{{ input.release.tag_name }}", previous: "{{ nodes.production.previous }}"}
