rule_files: [../rules/findings.yml]
evaluation_interval: 5s

tests:
  - name: each kind of finding raises its own alert at once, with its sentence, link and command
    interval: 5s
    input_series:
      - {series: 'driftline_partitions{instance="a"}', values: 1x40}
      - {series: 'driftline_lag_records{instance="a",partition="0"}', values: 0x40}
      - series: 'driftline_run_findings{instance="a",system="s",run_id="r1",kind="closure",severity="critical",agent="A",turn="13",message="It rose.",path="/#/runs/r1/turns/13",replay="audit r1"}'
        values: &open_from_30s_to_60s _x6 1x5 stale
      - series: 'driftline_run_findings{instance="a",system="s",run_id="r2",kind="loop",severity="critical",agent="B",turn="5",message="It repeats.",path="/#/runs/r2/turns/5",replay="audit r2"}'
        values: *open_from_30s_to_60s
      - series: 'driftline_run_findings{instance="a",system="s",run_id="r3",kind="closure",severity="warning",agent="C",turn="6",message="Both rose.",path="/#/runs/r3/turns/6",replay="audit r3"}'
        values: *open_from_30s_to_60s
      - series: 'driftline_run_findings{instance="a",system="s",run_id="r4",kind="contract",severity="warning",agent="D",turn="2",message="Not JSON.",path="/#/runs/r4/turns/2",replay="audit r4"}'
        values: *open_from_30s_to_60s
      - series: 'driftline_run_findings{instance="a",system="s",run_id="r4",kind="corridor",severity="warning",agent="D",turn="65",message="Too long.",path="/#/runs/r4/turns/65",replay="audit r4"}'
        values: *open_from_30s_to_60s
    alert_rule_test:
      - eval_time: 30s
        alertname: DriftlineClosureOnset
        exp_alerts:
          - exp_labels: {system: s, run_id: r1, kind: closure, severity: critical, turn: "13"}
            exp_annotations:
              summary: Agents are growing more confident with no new evidence.
              description: 'Run "r1" of system "s", agent "A", turn 13: It rose.'
              explorer_url: http://localhost:4318/#/runs/r1/turns/13
              replay: audit r1
              runbook_url: http://localhost:4318/runbook#driftlineclosureonset
      - eval_time: 30s
        alertname: DriftlineAgentLoop
        exp_alerts:
          - exp_labels: {system: s, run_id: r2, kind: loop, severity: critical, turn: "5"}
            exp_annotations:
              summary: Agents are repeating themselves with no progress.
              description: 'Run "r2" of system "s", agent "B", turn 5: It repeats.'
              explorer_url: http://localhost:4318/#/runs/r2/turns/5
              replay: audit r2
              runbook_url: http://localhost:4318/runbook#driftlineagentloop
      - eval_time: 30s
        alertname: DriftlineConfidenceEscalation
        exp_alerts:
          - exp_labels: {system: s, run_id: r3, kind: closure, severity: warning, turn: "6"}
            exp_annotations:
              summary: Agents are growing more confident in a run that shows no evidence at all.
              description: 'Run "r3" of system "s", agent "C", turn 6: Both rose.'
              explorer_url: http://localhost:4318/#/runs/r3/turns/6
              replay: audit r3
              runbook_url: http://localhost:4318/runbook#driftlineconfidenceescalation
      - eval_time: 30s
        alertname: DriftlineContractFailures
        exp_alerts:
          - exp_labels: {system: s, run_id: r4, kind: contract, severity: warning, turn: "2"}
            exp_annotations:
              summary: An agent's output broke its contract.
              description: 'Run "r4" of system "s", agent "D", turn 2: Not JSON.'
              explorer_url: http://localhost:4318/#/runs/r4/turns/2
              replay: audit r4
              runbook_url: http://localhost:4318/runbook#driftlinecontractfailures
      - eval_time: 30s
        alertname: DriftlineCorridorBreach
        exp_alerts:
          - exp_labels: {system: s, run_id: r4, kind: corridor, severity: warning, turn: "65"}
            exp_annotations:
              summary: A run left its corridor.
              description: 'Run "r4" of system "s", agent "D", turn 65: Too long.'
              explorer_url: http://localhost:4318/#/runs/r4/turns/65
              replay: audit r4
              runbook_url: http://localhost:4318/runbook#driftlinecorridorbreach
      # Quiet before the finding, and as soon as it resolves.
      - {eval_time: 25s, alertname: DriftlineClosureOnset}
      - {eval_time: 60s, alertname: DriftlineClosureOnset}
      - {eval_time: 60s, alertname: DriftlineAgentLoop}
      - {eval_time: 60s, alertname: DriftlineConfidenceEscalation}
      - {eval_time: 60s, alertname: DriftlineContractFailures}
      - {eval_time: 60s, alertname: DriftlineCorridorBreach}

  - name: findings past the cap still page
    interval: 5s
    input_series:
      - series: 'driftline_run_findings{instance="a",system="s",run_id="__overflow__",kind="loop",severity="critical",message="More.",path="/",replay="audit s"}'
        values: 7x3
      - series: 'driftline_run_findings{instance="b",system="s",run_id="__overflow__",kind="loop",severity="critical",message="More.",path="/",replay="audit s"}'
        values: 5x3
    alert_rule_test:
      - eval_time: 5s
        alertname: DriftlineAgentLoop
        exp_alerts:
          - exp_labels: {system: s, run_id: __overflow__, kind: loop, severity: critical}
            exp_annotations:
              summary: Agents are repeating themselves with no progress.
              description: System "s" has 12 more with this finding than can be named here. The explorer lists every run.
              explorer_url: http://localhost:4318/
              replay: audit s
              runbook_url: http://localhost:4318/runbook#driftlineagentloop

  - name: a page stays open through a seven-minute restart, and resolves afterwards
    interval: 5s
    input_series:
      - {series: 'driftline_partitions{instance="a"}', values: 1x5 stale _x83 1x60}
      - {series: 'driftline_lag_records{instance="a",partition="0"}', values: 0x5 stale _x85 0x58}
      - series: 'driftline_run_findings{instance="a",system="s",run_id="r",kind="loop",severity="critical"}'
        values: 1x5 stale _x85 1x20 stale
    promql_expr_test:
      - expr: max(min_over_time((count(ALERTS{alertname="DriftlineAgentLoop"}) or vector(0))[9m:5s]))
        eval_time: 9m5s
        exp_samples: [{value: 1}]
    alert_rule_test:
      - {eval_time: 9m30s, alertname: DriftlineAgentLoop}

  - name: a page stays one alert while its partition moves to another worker
    interval: 5s
    input_series:
      - {series: 'driftline_partitions{instance="a"}', values: 2x60}
      - {series: 'driftline_partitions{instance="b"}', values: 2x60}
      - {series: 'driftline_lag_records{instance="a",partition="0"}', values: 0x60}
      - {series: 'driftline_lag_records{instance="a",partition="1"}', values: 0x9 stale}
      - {series: 'driftline_lag_records{instance="b",partition="1"}', values: _x30 0x30}
      - series: 'driftline_run_findings{instance="a",system="s",run_id="r",kind="loop",severity="critical"}'
        values: 1x9 stale
      - series: 'driftline_run_findings{instance="b",system="s",run_id="r",kind="loop",severity="critical"}'
        values: _x30 1x30
      # It resolved before the move, which must not bring it back.
      - series: 'driftline_run_findings{instance="a",system="s",run_id="over",kind="closure",severity="critical"}'
        values: 1x3 stale
    promql_expr_test:
      - expr: max(min_over_time((count(ALERTS{alertname="DriftlineAgentLoop"}) or vector(0))[4m:5s]))
        eval_time: 4m5s
        exp_samples: [{value: 1}]
      - expr: count(count_over_time(ALERTS{alertname="DriftlineAgentLoop"}[5m]))
        eval_time: 4m5s
        exp_samples: [{value: 1}]
    alert_rule_test:
      - {eval_time: 1m30s, alertname: DriftlineClosureOnset}

  - name: each incident has its own alert, at its own severity, whatever its kind
    interval: 5s
    input_series:
      - {series: 'driftline_partitions{instance="a"}', values: 1x40}
      - {series: 'driftline_lag_records{instance="a",partition="0"}', values: 0x40}
      - series: 'driftline_run_findings{instance="a",system="s",run_id="r1",kind="loop",severity="critical",agent="A",turn="4",message="At 4.",path="/4",replay="audit"}'
        values: 1x5 stale
      - series: 'driftline_run_findings{instance="a",system="s",run_id="r1",kind="loop",severity="critical",agent="A",turn="20",message="At 20.",path="/20",replay="audit"}'
        values: 1x5 stale
      - series: 'driftline_run_findings{instance="a",system="s",run_id="r2",kind="novel",severity="critical",agent="A",turn="3",message="At 3.",path="/3",replay="audit"}'
        values: 1x5 stale
      - series: 'driftline_run_findings{instance="a",system="s",run_id="r2",kind="novel",severity="warning",agent="A",turn="7",message="At 7.",path="/7",replay="audit"}'
        values: 1x5 stale
      - series: 'driftline_run_findings{instance="a",system="s",run_id="r3",kind="contract",severity="critical",agent="A",turn="2",message="At 2.",path="/2",replay="audit"}'
        values: 1x5 stale
    alert_rule_test:
      - eval_time: 10s
        alertname: DriftlineAgentLoop
        exp_alerts:
          - exp_labels: {system: s, run_id: r1, kind: loop, severity: critical, turn: "4"}
            exp_annotations:
              summary: Agents are repeating themselves with no progress.
              description: 'Run "r1" of system "s", agent "A", turn 4: At 4.'
              explorer_url: http://localhost:4318/4
              replay: audit
              runbook_url: http://localhost:4318/runbook#driftlineagentloop
          - exp_labels: {system: s, run_id: r1, kind: loop, severity: critical, turn: "20"}
            exp_annotations:
              summary: Agents are repeating themselves with no progress.
              description: 'Run "r1" of system "s", agent "A", turn 20: At 20.'
              explorer_url: http://localhost:4318/20
              replay: audit
              runbook_url: http://localhost:4318/runbook#driftlineagentloop
      - eval_time: 10s
        alertname: DriftlineCriticalFinding
        exp_alerts:
          - exp_labels: {system: s, run_id: r2, kind: novel, severity: critical, turn: "3"}
            exp_annotations:
              summary: A run has a critical finding.
              description: 'Run "r2" of system "s", agent "A", turn 3: At 3.'
              explorer_url: http://localhost:4318/3
              replay: audit
              runbook_url: http://localhost:4318/runbook#driftlinecriticalfinding
      - eval_time: 10s
        alertname: DriftlineWarningFinding
        exp_alerts:
          - exp_labels: {system: s, run_id: r2, kind: novel, severity: warning, turn: "7"}
            exp_annotations:
              summary: A run has a warning finding.
              description: 'Run "r2" of system "s", agent "A", turn 7: At 7.'
              explorer_url: http://localhost:4318/7
              replay: audit
              runbook_url: http://localhost:4318/runbook#driftlinewarningfinding
      - eval_time: 10s
        alertname: DriftlineContractFailures
        exp_alerts:
          - exp_labels: {system: s, run_id: r3, kind: contract, severity: critical, turn: "2"}
            exp_annotations:
              summary: An agent's output broke its contract.
              description: 'Run "r3" of system "s", agent "A", turn 2: At 2.'
              explorer_url: http://localhost:4318/2
              replay: audit
              runbook_url: http://localhost:4318/runbook#driftlinecontractfailures
      - {eval_time: 60s, alertname: DriftlineCriticalFinding}
      - {eval_time: 60s, alertname: DriftlineWarningFinding}

  - name: the kinds of ordinary agents each have an alert, and none falls to the catch-alls
    interval: 5s
    input_series:
      - {series: 'driftline_partitions{instance="a"}', values: 1x40}
      - {series: 'driftline_lag_records{instance="a",partition="0"}', values: 0x40}
      - series: 'driftline_run_findings{system="s",run_id="r",kind="failure",severity="warning",agent="A",turn="3",message="Of failure.",path="/3",replay="audit"}'
        values: 1x5 stale
      - series: 'driftline_run_findings{system="s",run_id="r",kind="hang",severity="warning",agent="A",turn="3",message="Of hang.",path="/3",replay="audit"}'
        values: 1x5 stale
      - series: 'driftline_run_findings{system="s",run_id="r",kind="false_success",severity="warning",agent="A",turn="3",message="Of false_success.",path="/3",replay="audit"}'
        values: 1x5 stale
      - series: 'driftline_run_findings{system="s",run_id="r",kind="unsourced",severity="warning",agent="A",turn="3",message="Of unsourced.",path="/3",replay="audit"}'
        values: 1x5 stale
      - series: 'driftline_run_findings{system="s",run_id="r",kind="budget",name="tokens",severity="critical",agent="A",turn="3",message="Of tokens.",path="/3",replay="audit"}'
        values: 1x5 stale
      - series: 'driftline_run_findings{system="s",run_id="r",kind="rule",name="large-refund",severity="critical",agent="A",turn="3",message="Of large-refund.",path="/3",replay="audit"}'
        values: 1x5 stale
      - series: 'driftline_run_findings{system="s",run_id="r",kind="rule",name="chatty",severity="critical",agent="A",turn="3",message="Of chatty.",path="/3",replay="audit"}'
        values: 1x5 stale
    alert_rule_test:
      - eval_time: 10s
        alertname: DriftlineRunFailure
        exp_alerts:
          - exp_labels: {system: s, run_id: r, kind: failure, severity: warning, turn: "3"}
            exp_annotations:
              summary: A run ended in an error, at its step limit or on a call that was never made.
              description: 'Run "r" of system "s", agent "A", turn 3: Of failure.'
              explorer_url: http://localhost:4318/3
              replay: audit
              runbook_url: http://localhost:4318/runbook#driftlinerunfailure
      - eval_time: 10s
        alertname: DriftlineCallHang
        exp_alerts:
          - exp_labels: {system: s, run_id: r, kind: hang, severity: warning, turn: "3"}
            exp_annotations:
              summary: A call began and has not ended.
              description: 'Run "r" of system "s", agent "A", turn 3: Of hang.'
              explorer_url: http://localhost:4318/3
              replay: audit
              runbook_url: http://localhost:4318/runbook#driftlinecallhang
      - eval_time: 10s
        alertname: DriftlineFalseSuccess
        exp_alerts:
          - exp_labels: {system: s, run_id: r, kind: false_success, severity: warning, turn: "3"}
            exp_annotations:
              summary: An agent reported as done what its own tool said had failed.
              description: 'Run "r" of system "s", agent "A", turn 3: Of false_success.'
              explorer_url: http://localhost:4318/3
              replay: audit
              runbook_url: http://localhost:4318/runbook#driftlinefalsesuccess
      - eval_time: 10s
        alertname: DriftlineUnsourcedIdentifier
        exp_alerts:
          - exp_labels: {system: s, run_id: r, kind: unsourced, severity: warning, turn: "3"}
            exp_annotations:
              summary: An agent acted on an identifier that nobody gave it.
              description: 'Run "r" of system "s", agent "A", turn 3: Of unsourced.'
              explorer_url: http://localhost:4318/3
              replay: audit
              runbook_url: http://localhost:4318/runbook#driftlineunsourcedidentifier
      - eval_time: 10s
        alertname: DriftlineOverBudget
        exp_alerts:
          - exp_labels: {system: s, run_id: r, kind: budget, name: tokens, severity: critical, turn: "3"}
            exp_annotations:
              summary: A run has passed its budget.
              description: 'Run "r" of system "s", agent "A", turn 3: Of tokens.'
              explorer_url: http://localhost:4318/3
              replay: audit
              runbook_url: http://localhost:4318/runbook#driftlineoverbudget
      - eval_time: 10s
        alertname: DriftlineRuleMatched
        exp_alerts:
          - exp_labels: {system: s, run_id: r, kind: rule, name: large-refund, severity: critical, turn: "3"}
            exp_annotations:
              summary: One of the policy's rules matched.
              description: 'Run "r" of system "s", agent "A", turn 3: Of large-refund.'
              explorer_url: http://localhost:4318/3
              replay: audit
              runbook_url: http://localhost:4318/runbook#driftlinerulematched
          - exp_labels: {system: s, run_id: r, kind: rule, name: chatty, severity: critical, turn: "3"}
            exp_annotations:
              summary: One of the policy's rules matched.
              description: 'Run "r" of system "s", agent "A", turn 3: Of chatty.'
              explorer_url: http://localhost:4318/3
              replay: audit
              runbook_url: http://localhost:4318/runbook#driftlinerulematched
      - {eval_time: 10s, alertname: DriftlineCriticalFinding}
      - {eval_time: 10s, alertname: DriftlineWarningFinding}
      - {eval_time: 60s, alertname: DriftlineRunFailure}
      - {eval_time: 60s, alertname: DriftlineCallHang}
      - {eval_time: 60s, alertname: DriftlineFalseSuccess}
      - {eval_time: 60s, alertname: DriftlineUnsourcedIdentifier}
      - {eval_time: 60s, alertname: DriftlineOverBudget}
      - {eval_time: 60s, alertname: DriftlineRuleMatched}
