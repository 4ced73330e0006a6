rule_files: [../rules/findings.yml, ../rules/pipeline.yml]
evaluation_interval: 15s

tests:
  - name: an idle processor raises nothing, however rarely it is scraped
    interval: 2m
    input_series:
      - {series: 'up{job="driftline",instance="a"}', values: 1x10}
      - {series: 'driftline_last_progress_timestamp_seconds{job="driftline",instance="a"}', values: 0+120x10}
      - {series: 'driftline_partitions{job="driftline",instance="a"}', values: 1x10}
      - {series: 'driftline_lag_records{job="driftline",instance="a",partition="0"}', values: 0x10}
      - {series: 'driftline_turns_total{job="driftline",instance="a"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 19m45s, alertname: DriftlineProcessorDown}
      - {eval_time: 19m45s, alertname: DriftlineProcessorStalled}
      - {eval_time: 19m45s, alertname: DriftlineLagging}
      - {eval_time: 19m45s, alertname: DriftlineDeadLetters}

  - name: a quick restart is quiet, and a dead processor pages once
    interval: 15s
    input_series:
      - {series: 'up{job="driftline",instance="a"}', values: 1 1 0 1 1 1 0x20}
      - {series: 'driftline_last_progress_timestamp_seconds{job="driftline",instance="a"}', values: 0 15 stale 45 60 75 stale}
    alert_rule_test:
      - {eval_time: 30s, alertname: DriftlineProcessorDown}
      - {eval_time: 6m, alertname: DriftlineProcessorStalled}
      - eval_time: 2m
        alertname: DriftlineProcessorDown
        exp_alerts:
          - exp_labels: {job: driftline, instance: a, severity: critical}
            exp_annotations:
              summary: A driftline processor is down.
              description: >-
                The processor at a does not answer Prometheus.
                Turns wait in the log, and nothing pages for them until a processor takes them up.
              runbook_url: http://localhost:4318/runbook#driftlineprocessordown

  - name: the last processor's target disappears
    interval: 15s
    input_series:
      - {series: 'up{job="driftline",instance="a"}', values: 1 1 stale}
      - {series: 'driftline_last_progress_timestamp_seconds{job="driftline",instance="a"}', values: 0 15 stale}
    alert_rule_test:
      - eval_time: 1m
        alertname: DriftlineProcessorDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A driftline processor is down.
              description: >-
                Prometheus can find no processor.
                Turns wait in the log, and nothing pages for them until a processor takes them up.
              runbook_url: http://localhost:4318/runbook#driftlineprocessordown

  - name: a processor that answers but makes no progress is stalled, unless it is a spare
    interval: 15s
    input_series:
      - {series: 'driftline_last_progress_timestamp_seconds{job="driftline",instance="a"}', values: 0 15 30x10}
      - {series: 'driftline_lag_records{job="driftline",instance="a",partition="0"}', values: 0x12}
      - {series: 'driftline_last_progress_timestamp_seconds{job="driftline",instance="spare"}', values: 0x12}
    alert_rule_test:
      - {eval_time: 90s, alertname: DriftlineProcessorStalled}
      - eval_time: 2m
        alertname: DriftlineProcessorStalled
        exp_alerts:
          - exp_labels: {job: driftline, instance: a, severity: critical}
            exp_annotations:
              summary: driftline is up but is not getting through its turns.
              description: The processor at a has made no progress for 1m 30s. Turns wait in the log, and nothing pages for them.
              runbook_url: http://localhost:4318/runbook#driftlineprocessorstalled

  - name: processors that have lost the broker are stalled
    interval: 15s
    input_series:
      - {series: 'driftline_last_progress_timestamp_seconds{instance="a"}', values: 0 15 30x20}
      - {series: 'driftline_partitions{instance="a"}', values: 1x22}
      - {series: 'driftline_lag_records{instance="a",partition="0"}', values: 0 0 0 stale}
    alert_rule_test:
      - {eval_time: 90s, alertname: DriftlineProcessorStalled}
      - eval_time: 5m
        alertname: DriftlineProcessorStalled
        exp_alerts:
          - exp_labels: {cause: disconnected, severity: critical}
            exp_annotations:
              summary: driftline is up but is not getting through its turns.
              description: Processors are running, but for a minute none has held a partition. Kafka is probably unreachable.
              runbook_url: http://localhost:4318/runbook#driftlineprocessorstalled

  - name: a partition that no processor takes is a stall, but a rebalance is not
    interval: 15s
    input_series:
      - {series: 'driftline_last_progress_timestamp_seconds{instance="a"}', values: 0+15x20}
      - {series: 'driftline_partitions{instance="a"}', values: 2x20}
      - {series: 'driftline_lag_records{instance="a",partition="0"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 2m, alertname: DriftlineProcessorStalled}
      - eval_time: 4m
        alertname: DriftlineProcessorStalled
        exp_alerts:
          - exp_labels: {cause: unassigned, severity: critical}
            exp_annotations:
              summary: driftline is up but is not getting through its turns.
              description: Processors are running, but for three minutes some partitions have had none that Prometheus scrapes.
              runbook_url: http://localhost:4318/runbook#driftlineprocessorstalled

  - name: lag is judged in seconds of work
    interval: 1m
    input_series:
      # 10,000 turns a second for ten minutes, then 100.
      - {series: 'driftline_turns_total{system="s"}', values: 0+600000x10 6006000+6000x10}
      - {series: 'driftline_lag_records{partition="0"}', values: 20000x21}
    alert_rule_test:
      - {eval_time: 10m, alertname: DriftlineLagging}
      - eval_time: 19m
        alertname: DriftlineLagging
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: driftline is falling behind its turns, so pages come late.
              description: 20000 records are waiting, which is over 30 seconds of work at the present speed.
              runbook_url: http://localhost:4318/runbook#driftlinelagging

  - name: a first dead letter raises a ticket, which outlives its process and ends after 15 minutes
    interval: 1m
    input_series:
      - {series: 'driftline_last_dead_letter_timestamp_seconds{instance="a",reason="not_json"}', values: _ 60 60 stale}
    alert_rule_test:
      - eval_time: 6m
        alertname: DriftlineDeadLetters
        exp_alerts:
          - exp_labels: {reason: not_json, severity: warning}
            exp_annotations:
              summary: Records could not be used as turns and went to the dead letters.
              description: The latest with reason not_json came 5m 0s ago. Their runs lack those turns.
              runbook_url: http://localhost:4318/runbook#driftlinedeadletters
      - {eval_time: 16m15s, alertname: DriftlineDeadLetters}

  - name: a receiver that fails or a policy that is refused opens a ticket, unless it passes within a minute
    interval: 15s
    input_series:
      - {series: 'driftline_notify_failing{receiver="slack-1a2b3c",instance="a"}', values: 0 1x8 0x4}
      - {series: 'driftline_notify_failing{receiver="slack-1a2b3c",instance="b"}', values: 0x14}
      - {series: 'driftline_notify_failing{receiver="mailto-4d5e6f",instance="a"}', values: 0x4 1 1 0x8}
      - {series: 'driftline_policy_refused{instance="a"}', values: 0 1x8 0x4}
      - {series: 'driftline_policy_refused{instance="b"}', values: 0x14}
    alert_rule_test:
      - eval_time: 90s
        alertname: DriftlineNotifyFailing
        exp_alerts:
          - exp_labels: {receiver: slack-1a2b3c, severity: warning}
            exp_annotations:
              summary: A receiver of driftline's own notifications does not take them.
              description: Deliveries to slack-1a2b3c have failed for a minute. Its findings wait in the log.
              runbook_url: http://localhost:4318/runbook#driftlinenotifyfailing
      - eval_time: 90s
        alertname: DriftlinePolicyRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The policy file is broken, so an older policy holds.
              description: 'Processes that have refused it: 1. None of them can start again until it is mended.'
              runbook_url: http://localhost:4318/runbook#driftlinepolicyrefused
      - {eval_time: 45s, alertname: DriftlinePolicyRefused}
      - {eval_time: 3m, alertname: DriftlinePolicyRefused}
      - {eval_time: 3m, alertname: DriftlineNotifyFailing}
