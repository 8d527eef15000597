name: Word count
description: Finds the most common words of `text` with a Python script, which runs in a sandbox.
nodes:
  - id: count
    type: script
    config:
      inputs:
        text: "{{ input.text | default('the train is on the track and the track is clear') }}"
      code: |
        counts = {}
        for word in text.lower().split():
            counts[word] = counts.get(word, 0) + 1
        dict(sorted(counts.items(), key=lambda pair: -pair[1])[:3])
