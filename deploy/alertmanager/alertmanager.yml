route:
  receiver: driftline-ticket
  # Warnings are bundled: one notification for each alert and system, however many runs it lists.
  group_by: [alertname, system]
  group_wait: 3s
  group_interval: 1m
  repeat_interval: 12h
  routes:
    # Each incident pages on its own, so a second never waits behind the first, and resolves on its own.
    - matchers: [severity = critical]
      receiver: driftline-page
      group_by: [alertname, system, run_id, turn, name]
      group_wait: 1s
      group_interval: 30s
      repeat_interval: 4h

# No rule mutes a critical finding: a sick pipeline does not make a drifting run less real.
inhibit_rules:
  # A run that has paged needs no ticket for the same behaviour.
  - source_matchers: [alertname =~ "DriftlineClosureOnset|DriftlineAgentLoop", severity = critical, run_id != __overflow__]
    target_matchers: [alertname =~ "DriftlineConfidenceEscalation|DriftlineCorridorBreach", severity = warning]
    equal: [system, run_id]
  # One ticket is enough for a system that shows nothing.
  - source_matchers: [alertname = DriftlineUnmeasured]
    target_matchers: [alertname = DriftlineBlind]
    equal: [system]
  # Lag is a symptom of these two.
  - source_matchers: [alertname =~ "DriftlineProcessorDown|DriftlineProcessorStalled"]
    target_matchers: [alertname = DriftlineLagging]
  # The gap means nothing while the judge has nothing to read.
  - source_matchers: [alertname = DriftlineAnchorUninformative]
    target_matchers: [alertname = DriftlineAnchorGap]
    equal: [system]

# Replace these webhooks with your pager and your ticket queue.
receivers:
  - name: driftline-page
    webhook_configs:
      - url: http://pager:9095/
  - name: driftline-ticket
    webhook_configs:
      - url: http://pager:9095/
