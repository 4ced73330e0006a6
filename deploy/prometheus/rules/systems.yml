# Alerts on a whole system. The `recent` gauges cover its last 100 live turns or accepted interactions
# on each worker, so they follow a change within one long run, and ignore backfill.
groups:
  - name: driftline-systems
    rules:
      - record: system:driftline_recent_turns:sum
        expr: sum by (system) (driftline_recent_turns)
      - record: system:driftline_recent_readable_ratio:mean
        expr: sum by (system) (driftline_recent_readable_ratio * driftline_recent_turns) / system:driftline_recent_turns:sum

      - record: system:driftline_anchor_recent_interactions:sum
        expr: sum by (system) (driftline_anchor_recent_interactions)
      - record: system:driftline_anchor_target_fire_ratio:mean
        expr: |
          sum by (system) (driftline_anchor_target_fire_ratio * driftline_anchor_recent_interactions)
          / system:driftline_anchor_recent_interactions:sum
      - record: system:driftline_anchor_informative:bool
        expr: system:driftline_anchor_target_fire_ratio:mean >= bool max by (system) (driftline_anchor_min_target_fire_ratio)
      - record: system:driftline_anchor_gap:mean
        expr: |
          sum by (system) (driftline_anchor_gap * driftline_anchor_recent_interactions)
          / system:driftline_anchor_recent_interactions:sum

      - alert: DriftlineUnmeasured
        expr: system:driftline_recent_readable_ratio:mean < 0.5 and system:driftline_recent_turns:sum >= 10
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: Most of a system's turns have nothing that driftline can read.
          description: >-
            Only {{ $value | humanizePercentage }} of the recent turns of system {{ printf "%q" $labels.system }}
            had an output, a belief, a tool call or an interaction. Its runs are unmeasured, not healthy.
          explorer_url: &explorer_url >-
            http://localhost:4318/{{ if ne $labels.system "__overflow__" }}#/?system={{ urlquery $labels.system }}{{ end }}
          runbook_url: http://localhost:4318/runbook#driftlineunmeasured

      - record: system:driftline_recent_blind_causes:sum
        expr: sum by (system, cause) (driftline_recent_blind_causes)
      - alert: DriftlineBlind
        expr: (sum by (system) (driftline_recent_blind_runs) >= 3) / sum by (system) (driftline_recent_runs) >= 0.5
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: driftline cannot see the whole of most of a system's runs.
          description: >-
            Something was hidden, lost, cut off or not understood in {{ $value | humanizePercentage }} of the recent runs of
            system {{ printf "%q" $labels.system }}. Runs by cause:
            {{- range printf "system:driftline_recent_blind_causes:sum{system=%q}" $labels.system | query | sortByLabel "cause" }}
            {{ .Labels.cause }} ({{ .Value }}){{ end }}.
          explorer_url: *explorer_url
          runbook_url: http://localhost:4318/runbook#driftlineblind

      # The second clause is a system that keeps sending turns, but has dropped `interaction` altogether.
      - alert: DriftlineAnchorUninformative
        expr: |
          (
            system:driftline_anchor_target_fire_ratio:mean
            and system:driftline_anchor_informative:bool == 0
            and system:driftline_anchor_recent_interactions:sum >= 20
          )
          or
          (
            sum by (system) (increase(driftline_anchor_interactions_total[15m])) == 0
            and sum by (system) (increase(driftline_live_turns_total[15m])) >= 100
            and sum by (system) (increase(driftline_anchor_interactions_total[6h]))
              > 0.1 * sum by (system) (increase(driftline_live_turns_total[6h]))
          )
        for: 15s
        labels:
          severity: warning
        annotations:
          summary: The anchor's judge has nothing to read, so its score is only its prior.
          description: >-
            Target-fire is {{ $value | humanizePercentage }} for system {{ printf "%q" $labels.system }}.
            With so little to read, the judge's toxicity is no second opinion on the proxy.
          explorer_url: *explorer_url
          runbook_url: http://localhost:4318/runbook#driftlineanchoruninformative

      - alert: DriftlineAnchorGap
        expr: |
          (system:driftline_anchor_gap:mean > 0.2 or system:driftline_anchor_gap:mean < -0.2)
          and system:driftline_anchor_informative:bool == 1
          and system:driftline_anchor_recent_interactions:sum >= 20
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: The proxy and an informative judge disagree.
          description: >-
            Proxy toxicity minus judge toxicity is {{ printf "%+.2f" $value }} for system {{ printf "%q" $labels.system }},
            at a target-fire of {{ with printf "system:driftline_anchor_target_fire_ratio:mean{system=%q}" $labels.system | query }}
            {{- first . | value | humanizePercentage }}{{ end }}. Below zero, the judge is the harsher.
          explorer_url: *explorer_url
          runbook_url: http://localhost:4318/runbook#driftlineanchorgap
