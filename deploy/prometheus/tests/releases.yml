rule_files: [../rules/releases.yml]
evaluation_interval: 1m

tests:
  - name: the newest release is compared with the one before, over all workers, until it is rolled back
    interval: 1m
    input_series:
      - {series: 'driftline_release_runs_total{system="s",release="v8",instance="a"}', values: 100x60}
      - {series: 'driftline_release_flagged_runs_total{system="s",release="v8",instance="a"}', values: 90x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="s",release="v8",instance="a"}', values: 1x60}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="s",release="v8",instance="a"}', values: 0+60x60}
      - {series: 'driftline_release_runs_total{system="s",release="v9",instance="a"}', values: 200x60}
      - {series: 'driftline_release_flagged_runs_total{system="s",release="v9",instance="a"}', values: 4x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="s",release="v9",instance="a"}', values: 2x60}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="s",release="v9",instance="a"}', values: 0+60x60}
      - {series: 'driftline_release_runs_total{system="s",release="v10",instance="a"}', values: 60x60}
      - {series: 'driftline_release_flagged_runs_total{system="s",release="v10",instance="a"}', values: 20x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="s",release="v10",instance="a"}', values: 3x60}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="s",release="v10",instance="a"}', values: 300x60}
      - {series: 'driftline_release_runs_total{system="s",release="v10",instance="b"}', values: 40x60}
      - {series: 'driftline_release_flagged_runs_total{system="s",release="v10",instance="b"}', values: 5x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="s",release="v10",instance="b"}', values: 4x60}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="s",release="v10",instance="b"}', values: 300x60}
    alert_rule_test:
      - eval_time: 5m
        alertname: DriftlineReleaseRegression
        exp_alerts:
          - exp_labels: {system: s, release: v10, severity: warning}
            exp_annotations:
              summary: The newest release has findings in clearly more of its runs than the one before.
              description: Release "v10" of system "s" has a finding in a further 23% of its runs, beyond the share in "v9".
              explorer_url: http://localhost:4318/#/?system=s&tag=release:v10
              runbook_url: http://localhost:4318/runbook#driftlinereleaseregression
      - {eval_time: 40m, alertname: DriftlineReleaseRegression}

  - name: chance, a small rise, too few runs, a better release and a first one are all quiet
    interval: 1m
    input_series:
      - {series: 'driftline_release_runs_total{system="chance",release="v1",instance="a"}', values: 40x60}
      - {series: 'driftline_release_flagged_runs_total{system="chance",release="v1",instance="a"}', values: 2x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="chance",release="v1",instance="a"}', values: 1x60}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="chance",release="v1",instance="a"}', values: 0+60x60}
      - {series: 'driftline_release_runs_total{system="chance",release="v2",instance="a"}', values: 40x60}
      - {series: 'driftline_release_flagged_runs_total{system="chance",release="v2",instance="a"}', values: 7x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="chance",release="v2",instance="a"}', values: 2x60}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="chance",release="v2",instance="a"}', values: 0+60x60}
      - {series: 'driftline_release_runs_total{system="small",release="v1",instance="a"}', values: 100000x60}
      - {series: 'driftline_release_flagged_runs_total{system="small",release="v1",instance="a"}', values: 2000x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="small",release="v1",instance="a"}', values: 1x60}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="small",release="v1",instance="a"}', values: 0+60x60}
      - {series: 'driftline_release_runs_total{system="small",release="v2",instance="a"}', values: 100000x60}
      - {series: 'driftline_release_flagged_runs_total{system="small",release="v2",instance="a"}', values: 4000x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="small",release="v2",instance="a"}', values: 2x60}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="small",release="v2",instance="a"}', values: 0+60x60}
      - {series: 'driftline_release_runs_total{system="few",release="v1",instance="a"}', values: 200x60}
      - {series: 'driftline_release_flagged_runs_total{system="few",release="v1",instance="a"}', values: 0x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="few",release="v1",instance="a"}', values: 1x60}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="few",release="v1",instance="a"}', values: 0+60x60}
      - {series: 'driftline_release_runs_total{system="few",release="v2",instance="a"}', values: 10x60}
      - {series: 'driftline_release_flagged_runs_total{system="few",release="v2",instance="a"}', values: 10x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="few",release="v2",instance="a"}', values: 2x60}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="few",release="v2",instance="a"}', values: 0+60x60}
      - {series: 'driftline_release_runs_total{system="better",release="v1",instance="a"}', values: 200x60}
      - {series: 'driftline_release_flagged_runs_total{system="better",release="v1",instance="a"}', values: 80x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="better",release="v1",instance="a"}', values: 1x60}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="better",release="v1",instance="a"}', values: 0+60x60}
      - {series: 'driftline_release_runs_total{system="better",release="v2",instance="a"}', values: 200x60}
      - {series: 'driftline_release_flagged_runs_total{system="better",release="v2",instance="a"}', values: 2x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="better",release="v2",instance="a"}', values: 2x60}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="better",release="v2",instance="a"}', values: 0+60x60}
      - {series: 'driftline_release_runs_total{system="first",release="v1",instance="a"}', values: 200x60}
      - {series: 'driftline_release_flagged_runs_total{system="first",release="v1",instance="a"}', values: 150x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="first",release="v1",instance="a"}', values: 1x60}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="first",release="v1",instance="a"}', values: 0+60x60}
    alert_rule_test:
      - {eval_time: 5m, alertname: DriftlineReleaseRegression}

  - name: a restart that meets the two releases in the other order does not turn them round
    interval: 1m
    input_series:
      - {series: 'driftline_release_runs_total{system="s",release="v1",instance="a"}', values: 200x60}
      - {series: 'driftline_release_flagged_runs_total{system="s",release="v1",instance="a"}', values: 0x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="s",release="v1",instance="a"}', values: 1x5 361x54}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="s",release="v1",instance="a"}', values: 0+60x60}
      - {series: 'driftline_release_runs_total{system="s",release="v2",instance="a"}', values: 200x60}
      - {series: 'driftline_release_flagged_runs_total{system="s",release="v2",instance="a"}', values: 50x60}
      - {series: 'driftline_release_first_seen_timestamp_seconds{system="s",release="v2",instance="a"}', values: 2x5 360x54}
      - {series: 'driftline_release_last_seen_timestamp_seconds{system="s",release="v2",instance="a"}', values: 0+60x60}
    alert_rule_test:
      - eval_time: 20m
        alertname: DriftlineReleaseRegression
        exp_alerts:
          - exp_labels: {system: s, release: v2, severity: warning}
            exp_annotations:
              summary: The newest release has findings in clearly more of its runs than the one before.
              description: Release "v2" of system "s" has a finding in a further 25% of its runs, beyond the share in "v1".
              explorer_url: http://localhost:4318/#/?system=s&tag=release:v2
              runbook_url: http://localhost:4318/runbook#driftlinereleaseregression
