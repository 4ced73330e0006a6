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
          sum by (system, run_id, kind, name, severity, agent, turn, message, path, replay) (driftline_run_findings)
          or on (system, run_id, kind, name, severity, turn)
          (run:driftline_run_findings:held and on () max_over_time(fleet:driftline_partitions:unwatched[15s]))

      # `turn` tells a run's incidents apart, so that a second one pages while the first is open.
      - alert: DriftlineClosureOnset
        expr: sum by (system, run_id, kind, name, severity, turn) (run:driftline_run_findings:held{kind="closure", severity="critical"})
        labels:
          severity: critical
        annotations:
          summary: Agents are growing more confident with no new evidence.
          runbook_url: http://localhost:4318/runbook#driftlineclosureonset
          # The sentence, link and command are looked up here, to keep them out of the alert's labels.
          description: &description >-
            {{ with printf "run:driftline_run_findings:held{system=%q,run_id=%q,kind=%q,name=%q,severity=%q,turn=%q}" $labels.system $labels.run_id $labels.kind $labels.name $labels.severity $labels.turn | query }}
            {{- with first . }}
            {{- if .Labels.turn }}Run {{ printf "%q" .Labels.run_id }} of system {{ printf "%q" .Labels.system }},
            agent {{ printf "%q" .Labels.agent }}, turn {{ .Labels.turn }}: {{ .Labels.message }}
            {{- else }}System {{ printf "%q" .Labels.system }} has {{ $value }} more with this finding than can be named here.
            The explorer lists every run.{{ end }}{{ end }}{{ end }}
          explorer_url: &explorer_url >-
            http://localhost:4318{{ with printf "run:driftline_run_findings:held{system=%q,run_id=%q,kind=%q,name=%q,severity=%q,turn=%q}" $labels.system $labels.run_id $labels.kind $labels.name $labels.severity $labels.turn | query }}
            {{- first . | label "path" }}{{ end }}
          replay: &replay >-
            {{ with printf "run:driftline_run_findings:held{system=%q,run_id=%q,kind=%q}" $labels.system $labels.run_id $labels.kind | query }}
            {{- first . | label "replay" }}{{ end }}

      # From here on an alert takes its finding's severity, which the policy may set.
      - alert: DriftlineAgentLoop
        expr: sum by (system, run_id, kind, name, severity, turn) (run:driftline_run_findings:held{kind="loop"})
        labels:
          severity: "{{ $labels.severity }}"
        annotations:
          summary: Agents are repeating themselves with no progress.
          runbook_url: http://localhost:4318/runbook#driftlineagentloop
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      - alert: DriftlineConfidenceEscalation
        expr: sum by (system, run_id, kind, name, severity, turn) (run:driftline_run_findings:held{kind="closure", severity="warning"})
        labels:
          severity: warning
        annotations:
          summary: Agents are growing more confident in a run that shows no evidence at all.
          runbook_url: http://localhost:4318/runbook#driftlineconfidenceescalation
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      - alert: DriftlineContractFailures
        expr: sum by (system, run_id, kind, name, severity, turn) (run:driftline_run_findings:held{kind="contract"})
        labels:
          severity: "{{ $labels.severity }}"
        annotations:
          summary: An agent's output broke its contract.
          runbook_url: http://localhost:4318/runbook#driftlinecontractfailures
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      - alert: DriftlineCorridorBreach
        expr: sum by (system, run_id, kind, name, severity, turn) (run:driftline_run_findings:held{kind="corridor"})
        labels:
          severity: "{{ $labels.severity }}"
        annotations:
          summary: A run left its corridor.
          runbook_url: http://localhost:4318/runbook#driftlinecorridorbreach
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      - alert: DriftlineRunFailure
        expr: sum by (system, run_id, kind, name, severity, turn) (run:driftline_run_findings:held{kind="failure"})
        labels:
          severity: "{{ $labels.severity }}"
        annotations:
          summary: A run ended in an error, at its step limit or on a call that was never made.
          runbook_url: http://localhost:4318/runbook#driftlinerunfailure
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      - alert: DriftlineCallHang
        expr: sum by (system, run_id, kind, name, severity, turn) (run:driftline_run_findings:held{kind="hang"})
        labels:
          severity: "{{ $labels.severity }}"
        annotations:
          summary: A call began and has not ended.
          runbook_url: http://localhost:4318/runbook#driftlinecallhang
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      - alert: DriftlineFalseSuccess
        expr: sum by (system, run_id, kind, name, severity, turn) (run:driftline_run_findings:held{kind="false_success"})
        labels:
          severity: "{{ $labels.severity }}"
        annotations:
          summary: An agent reported as done what its own tool said had failed.
          runbook_url: http://localhost:4318/runbook#driftlinefalsesuccess
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      - alert: DriftlineUnsourcedIdentifier
        expr: sum by (system, run_id, kind, name, severity, turn) (run:driftline_run_findings:held{kind="unsourced"})
        labels:
          severity: "{{ $labels.severity }}"
        annotations:
          summary: An agent acted on an identifier that nobody gave it.
          runbook_url: http://localhost:4318/runbook#driftlineunsourcedidentifier
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      - alert: DriftlineOverBudget
        expr: sum by (system, run_id, kind, name, severity, turn) (run:driftline_run_findings:held{kind="budget"})
        labels:
          severity: "{{ $labels.severity }}"
        annotations:
          summary: A run has passed its budget.
          runbook_url: http://localhost:4318/runbook#driftlineoverbudget
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      - alert: DriftlineRuleMatched
        expr: sum by (system, run_id, kind, name, severity, turn) (run:driftline_run_findings:held{kind="rule"})
        labels:
          severity: "{{ $labels.severity }}"
        annotations:
          summary: One of the policy's rules matched.
          runbook_url: http://localhost:4318/runbook#driftlinerulematched
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      # These two take every kind that has no alert above, so that none can page nobody.
      - alert: DriftlineCriticalFinding
        expr: sum by (system, run_id, kind, name, severity, turn) (run:driftline_run_findings:held{kind!~"closure|loop|contract|corridor|failure|hang|false_success|unsourced|budget|rule", severity="critical"})
        labels:
          severity: critical
        annotations:
          summary: A run has a critical finding.
          runbook_url: http://localhost:4318/runbook#driftlinecriticalfinding
          description: *description
          explorer_url: *explorer_url
          replay: *replay

      - alert: DriftlineWarningFinding
        expr: sum by (system, run_id, kind, name, severity, turn) (run:driftline_run_findings:held{kind!~"closure|loop|contract|corridor|failure|hang|false_success|unsourced|budget|rule", severity="warning"})
        labels:
          severity: warning
        annotations:
          summary: A run has a warning finding.
          runbook_url: http://localhost:4318/runbook#driftlinewarningfinding
          description: *description
          explorer_url: *explorer_url
          replay: *replay
