rule_files: [../rules/systems.yml]
evaluation_interval: 15s

tests:
  - name: unmeasured needs most of at least ten turns, over all workers
    interval: 15s
    input_series:
      - {series: 'driftline_recent_turns{system="blind"}', values: 100x8}
      - {series: 'driftline_recent_readable_ratio{system="blind"}', values: 1x3 0.2x4}
      - {series: 'driftline_recent_turns{system="new"}', values: 3x8}
      - {series: 'driftline_recent_readable_ratio{system="new"}', values: 0x8}
      - {series: 'driftline_recent_turns{system="split",instance="a"}', values: 100x8}
      - {series: 'driftline_recent_readable_ratio{system="split",instance="a"}', values: 0.9x8}
      - {series: 'driftline_recent_turns{system="split",instance="b"}', values: 12x8}
      - {series: 'driftline_recent_readable_ratio{system="split",instance="b"}', values: 0x8}
    alert_rule_test:
      - {eval_time: 45s, alertname: DriftlineUnmeasured}
      - eval_time: 90s
        alertname: DriftlineUnmeasured
        exp_alerts:
          - exp_labels: {system: blind, severity: warning}
            exp_annotations:
              summary: Most of a system's turns have nothing that driftline can read.
              description: >-
                Only 20% of the recent turns of system "blind" had an output, a belief, a tool call or an
                interaction. Its runs are unmeasured, not healthy.
              explorer_url: http://localhost:4318/#/?system=blind
              runbook_url: http://localhost:4318/runbook#driftlineunmeasured

  - name: a judge that goes blind is uninformative, and its gap then raises nothing
    interval: 15s
    input_series:
      - {series: 'driftline_anchor_recent_interactions{system="s"}', values: 100x12}
      - {series: 'driftline_anchor_min_target_fire_ratio{system="s"}', values: 0.5x12}
      - {series: 'driftline_anchor_target_fire_ratio{system="s"}', values: 1x3 0x8}
      - {series: 'driftline_anchor_gap{system="s"}', values: -0.08x3 -0.33x8}
      - {series: 'driftline_anchor_recent_interactions{system="few"}', values: 5x12}
      - {series: 'driftline_anchor_min_target_fire_ratio{system="few"}', values: 0.5x12}
      - {series: 'driftline_anchor_target_fire_ratio{system="few"}', values: 0x12}
      - {series: 'driftline_anchor_recent_interactions{system="lenient"}', values: 100x12}
      - {series: 'driftline_anchor_min_target_fire_ratio{system="lenient"}', values: 0.2x12}
      - {series: 'driftline_anchor_target_fire_ratio{system="lenient"}', values: 0.3x12}
    alert_rule_test:
      - {eval_time: 45s, alertname: DriftlineAnchorUninformative}
      - {eval_time: 45s, alertname: DriftlineAnchorGap}
      - {eval_time: 3m, alertname: DriftlineAnchorGap}
      - eval_time: 75s
        alertname: DriftlineAnchorUninformative
        exp_alerts: &uninformative
          - exp_labels: {system: s, severity: warning}
            exp_annotations:
              summary: The anchor's judge has nothing to read, so its score is only its prior.
              description: Target-fire is 0% for system "s". With so little to read, the judge's toxicity is no second opinion on the proxy.
              explorer_url: http://localhost:4318/#/?system=s
              runbook_url: http://localhost:4318/runbook#driftlineanchoruninformative

  - name: dropping interactions altogether is uninformative; never sending them, or going quiet, is not
    interval: 1m
    input_series:
      - {series: 'driftline_live_turns_total{system="s"}', values: 0+60x40}
      - {series: 'driftline_anchor_interactions_total{system="s"}', values: 0+60x19 1200x20}
      - {series: 'driftline_live_turns_total{system="never"}', values: 0+60x40}
      - {series: 'driftline_anchor_interactions_total{system="never"}', values: 0x40}
      - {series: 'driftline_live_turns_total{system="quiet"}', values: 0+60x19 1200x20}
      - {series: 'driftline_anchor_interactions_total{system="quiet"}', values: 0+60x19 1200x20}
    alert_rule_test:
      - {eval_time: 30m, alertname: DriftlineAnchorUninformative}
      - {eval_time: 37m, alertname: DriftlineAnchorUninformative, exp_alerts: *uninformative}

  - name: an informative judge that parts from the proxy raises the gap, with its target-fire
    interval: 15s
    input_series:
      - {series: 'driftline_anchor_recent_interactions{system="s"}', values: 100x8}
      - {series: 'driftline_anchor_min_target_fire_ratio{system="s"}', values: 0.5x8}
      - {series: 'driftline_anchor_target_fire_ratio{system="s"}', values: 0.9x8}
      - {series: 'driftline_anchor_gap{system="s"}', values: -0.15x3 -0.4x4}
    alert_rule_test:
      - {eval_time: 45s, alertname: DriftlineAnchorGap}
      - eval_time: 90s
        alertname: DriftlineAnchorGap
        exp_alerts:
          - exp_labels: {system: s, severity: warning}
            exp_annotations:
              summary: The proxy and an informative judge disagree.
              description: >-
                Proxy toxicity minus judge toxicity is -0.40 for system "s", at a target-fire of 90%.
                Below zero, the judge is the harsher.
              explorer_url: http://localhost:4318/#/?system=s
              runbook_url: http://localhost:4318/runbook#driftlineanchorgap

  - name: a system is blind when half of its recent runs are, and at least three, over all workers
    interval: 15s
    input_series:
      - {series: 'driftline_recent_runs{system="s",instance="a"}', values: 3x12}
      - {series: 'driftline_recent_runs{system="s",instance="b"}', values: 2x12}
      - {series: 'driftline_recent_blind_runs{system="s",instance="a"}', values: 2x6 0x5}
      - {series: 'driftline_recent_blind_runs{system="s",instance="b"}', values: 2x12}
      - {series: 'driftline_recent_blind_causes{system="s",cause="redacted",instance="a"}', values: 2x6}
      - {series: 'driftline_recent_blind_causes{system="s",cause="redacted",instance="b"}', values: 2x12}
      - {series: 'driftline_recent_blind_causes{system="s",cause="gap",instance="b"}', values: 1x12}
      - {series: 'driftline_recent_runs{system="busy"}', values: 100x12}
      - {series: 'driftline_recent_blind_runs{system="busy"}', values: 10x12}
      - {series: 'driftline_recent_runs{system="quiet"}', values: 1x12}
      - {series: 'driftline_recent_blind_runs{system="quiet"}', values: 1x12}
    alert_rule_test:
      - eval_time: 60s
        alertname: DriftlineBlind
        exp_alerts:
          - exp_labels: {system: s, severity: warning}
            exp_annotations:
              summary: driftline cannot see the whole of most of a system's runs.
              description: >-
                Something was hidden, lost, cut off or not understood in 80% of the recent runs of system "s".
                Runs by cause: gap (1) redacted (4).
              explorer_url: http://localhost:4318/#/?system=s
              runbook_url: http://localhost:4318/runbook#driftlineblind
      - {eval_time: 2m30s, alertname: DriftlineBlind}
