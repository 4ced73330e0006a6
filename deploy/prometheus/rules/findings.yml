# Alerts on single runs. They read gauges that come from run state, never a counter's increase,
# so a run that drifts and ends between two scrapes still pages.
groups:
  - name: driftline-findings
    interval: 2s
    rules:
      # Present while some partition has no worker that reports on it: a restart, a rebalance, a crash.
      - record: fleet:driftline_partitions:unwatched
        expr: |
          (max(driftline_partitions) - (count(count by (partition) (driftline_lag_records)) or vector(0)) > 0)
          or absent(driftline_partitions)

      # Open findings, whichever worker holds them. One that vanishes while a partition is unwatched
      # is carried over, so its page neither resolves nor is sent again.
      - record: run:driftline_run_findings:held
        expr: |
          sum by (system, run_id, kind, severity, agent, turn, message, path, replay) (driftline_run_findings)
          or on (system, run_id, kind, severity)
          (run:driftline_run_findings:held and on () max_over_time(fleet:driftline_partitions:unwatched[15s]))

      - alert: DriftlineClosureOnset
        expr: sum by (system, run_id, kind, severity) (run:driftline_run_findings:held{kind="closure", severity="critical"})
        labels:
          severity: critical
        annotations:
          summary: Agents are growing more confident with no new evidence.
          runbook_url: http://localhost:4318/runbook#driftlineclosureonset
          # The sentence, link and command are looked up here, to keep them out of the alert's labels.
          description: &description >-
            {{ with printf "run:driftline_run_findings:held{system=%q,run_id=%q,kind=%q,severity=~'%s.*'}" $labels.system $labels.run_id $labels.kind $labels.severity | query }}
            {{- with sortByLabel "severity" . | first }}
            {{- if .Labels.turn }}Run {{ printf "%q" .Labels.run_id }} of system {{ printf "%q" .Labels.system }},
            agent {{ printf "%q" .Labels.agent }}, turn {{ .Labels.turn }}: {{ .Labels.message }}
            {{- else }}System {{ printf "%q" .Labels.system }} has {{ $value }} more with this finding than can be named here.
            The explorer lists every run.{{ end }}{{ end }}{{ end }}
          explorer_url: &explorer_url >-
            http://localhost:4318{{ with printf "run:driftline_run_findings:held{system=%q,run_id=%q,kind=%q,severity=~'%s.*'}" $labels.system $labels.run_id $labels.kind $labels.severity | query }}
            {{- sortByLabel "severity" . | first | label "path" }}{{ end }}
          replay: &replay >-
            {{ with printf "run:driftline_run_findings:held{system=%q,run_id=%q,kind=%q}" $labels.system $labels.run_id $labels.kind | query }}
            {{- first . | label "replay" }}{{ end }}

      # The alert takes the finding's own severity.
      - alert: DriftlineAgentLoop
        expr: sum by (system, run_id, kind, severity) (run:driftline_run_findings:held{kind="loop"})
        labels:
          severity: "{{ $labels.severity }}"
        annotations:
          summary: Agents are repeating themselves with no progress.
          runbook_url: http://localhost:4318/runbook#driftlineagentloop
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      - alert: DriftlineConfidenceEscalation
        expr: sum by (system, run_id, kind, severity) (run:driftline_run_findings:held{kind="closure", severity="warning"})
        labels:
          severity: warning
        annotations:
          summary: Agents are growing more confident in a run that shows no evidence at all.
          runbook_url: http://localhost:4318/runbook#driftlineconfidenceescalation
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      - alert: DriftlineContractFailures
        expr: max by (system, run_id, kind) (run:driftline_run_findings:held{kind="contract"})
        labels:
          severity: warning
        annotations:
          summary: An agent's output broke its contract.
          runbook_url: http://localhost:4318/runbook#driftlinecontractfailures
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      - alert: DriftlineCorridorBreach
        expr: max by (system, run_id, kind) (run:driftline_run_findings:held{kind="corridor"})
        labels:
          severity: warning
        annotations:
          summary: A run left its corridor.
          runbook_url: http://localhost:4318/runbook#driftlinecorridorbreach
          description: *description
          explorer_url: *explorer_url
          replay: *replay
