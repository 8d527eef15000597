answers:
  staging: {output: {version: v2, previous: v1}}
  gate: {approve: release-manager}
  production: {output: {version: v2, previous: v1}}
  check: {output: {version: v2, previous: v1}}
  roll_back: {output: {version: v1, previous: v2}}
cases:
  - name: an approved release goes to production
    trigger: {type: webhook, headers: {x-github-event: release}}
    input: &release {action: published, release: {tag_name: v2}, repository: {full_name: example/shop}}
    expect:
      output: {deployed: v2, previous: v1}

  - name: a rejected one stays on staging
    input: *release
    answers:
      gate: {reject: release-manager}
    expect:
      status: rejected
      path: [staging, gate]

  - name: an unhealthy one is rolled back
    input: *release
    answers:
      check: {fail: v2 is not healthy}
    expect:
      status: failed
      nodes:
        roll_back: {status: completed, input: {input: {version: v1}}}

  - name: a ping starts nothing
    trigger: {type: webhook, headers: {x-github-event: ping}}
    expect: {status: ignored}
