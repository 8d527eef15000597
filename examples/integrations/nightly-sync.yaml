name: Nightly sync
description: Copies all contacts from a CRM to a warehouse, with cursor pagination and within the CRM's rate limit.
triggers:
  - {type: cron, expression: "30 2 * * *", timezone: Europe/Berlin}
concurrency: {limit: 1}   # A slow execution does not overlap the next.
timeout: 6h
variables: {cursor: null, more: true, copied: 0}
nodes:
  - id: pages
    type: loop
    config: {while: "{{ vars.more }}"}
    next: {body: fetch}

  - id: fetch
    type: http
    config:
      url: https://crm.example/contacts
      query: {limit: 100, cursor: "{{ vars.cursor }}"}   # A null parameter is omitted.
      headers: {Authorization: "Bearer {{ secrets.CRM_KEY }}"}
    rate: {limit: 2, per: 1s, key: crm}
    retry: {max_attempts: 6}
    output: "{{ result.body }}"
    next: store

  - id: store
    type: http
    config:
      method: POST
      url: https://warehouse.example/contacts/upsert
      headers: {Authorization: "Bearer {{ secrets.WAREHOUSE_KEY }}"}
      json: "{{ nodes.fetch.items }}"
    retry: {max_attempts: 6}
    next: advance

  - id: advance
    type: set
    config:
      variables:
        cursor: "{{ nodes.fetch.next_cursor }}"
        more: "{{ nodes.fetch.next_cursor is not null }}"
        copied: "{{ vars.copied + nodes.fetch.items | length }}"
output: {pages: "{{ nodes.pages.count }}", contacts: "{{ vars.copied }}"}
