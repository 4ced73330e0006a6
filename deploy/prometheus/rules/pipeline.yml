# Alerts on driftline itself. While one of the critical ones fires, silence from the others proves nothing.
groups:
  - name: driftline-pipeline
    rules:
      # The second clause covers service discovery, where a dead processor's target disappears.
      - alert: DriftlineProcessorDown
        expr: |
          up{job="driftline"} == 0
          or (absent(driftline_last_progress_timestamp_seconds) unless on () up{job="driftline"} == 0)
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: A driftline processor is down.
          description: >-
            {{ with $labels.instance }}The processor at {{ . }} does not answer Prometheus.
            {{- else }}Prometheus can find no processor.{{ end }}
            Turns wait in the log, and nothing pages for them until a processor takes them up.
          runbook_url: http://localhost:4318/runbook#driftlineprocessordown

      # Hearing that there is nothing to fold counts as progress, so an idle processor stays quiet.
      # So does a spare one, which has no partition to report lag for.
      - alert: DriftlineProcessorStalled
        expr: |
          timestamp(driftline_last_progress_timestamp_seconds) - driftline_last_progress_timestamp_seconds > 60
          and on (job, instance) driftline_lag_records
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: driftline is up but is not getting through its turns.
          description: >-
            The processor at {{ $labels.instance }} has made no progress for {{ $value | humanizeDuration }}.
            Turns wait in the log, and nothing pages for them.
          runbook_url: http://localhost:4318/runbook#driftlineprocessorstalled

      # Workers that cannot reach the broker give up their partitions.
      - alert: DriftlineProcessorStalled
        expr: count(driftline_last_progress_timestamp_seconds) unless on () driftline_lag_records
        for: 1m
        labels:
          severity: critical
          cause: disconnected
        annotations:
          summary: driftline is up but is not getting through its turns.
          description: Processors are running, but for a minute none has held a partition. Kafka is probably unreachable.
          runbook_url: http://localhost:4318/runbook#driftlineprocessorstalled

      # Long enough for a rebalance and the restore of a large partition.
      - alert: DriftlineProcessorStalled
        expr: fleet:driftline_partitions:unwatched and on () driftline_lag_records
        for: 3m
        labels:
          severity: critical
          cause: unassigned
        annotations:
          summary: driftline is up but is not getting through its turns.
          description: Processors are running, but for three minutes some partitions have had none that Prometheus scrapes.
          runbook_url: http://localhost:4318/runbook#driftlineprocessorstalled

      # In seconds of work at the present speed, so that it suits a small deployment and a large one.
      - alert: DriftlineLagging
        expr: |
          sum(driftline_lag_records) > 100
          and sum(driftline_lag_records) > 30 * (sum(rate(driftline_turns_total[2m])) or vector(0))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: driftline is falling behind its turns, so pages come late.
          description: '{{ printf "%.0f" $value }} records are waiting, which is over 30 seconds of work at the present speed.'
          runbook_url: http://localhost:4318/runbook#driftlinelagging

      # A timestamp, because increase() misses a burst that comes before a process's first scrape.
      - alert: DriftlineDeadLetters
        expr: time() - max by (reason) (max_over_time(driftline_last_dead_letter_timestamp_seconds[15m])) < 900
        labels:
          severity: warning
        annotations:
          summary: Records could not be used as turns and went to the dead letters.
          description: The latest with reason {{ $labels.reason }} came {{ $value | humanizeDuration }} ago. Their runs lack those turns.
          runbook_url: http://localhost:4318/runbook#driftlinedeadletters

      - alert: DriftlineNotifyFailing
        expr: max by (receiver) (driftline_notify_failing) == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A receiver of driftline's own notifications does not take them.
          description: Deliveries to {{ $labels.receiver }} have failed for a minute. Its findings wait in the log.
          runbook_url: http://localhost:4318/runbook#driftlinenotifyfailing

      - alert: DriftlinePolicyRefused
        expr: count(driftline_policy_refused == 1)
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: The policy file is broken, so an older policy holds.
          description: 'Processes that have refused it: {{ $value }}. None of them can start again until it is mended.'
          runbook_url: http://localhost:4318/runbook#driftlinepolicyrefused
