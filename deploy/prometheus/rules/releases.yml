# A system's newest release against the one before, by the share of runs that have had a finding.
groups:
  - name: driftline-releases
    interval: 30s
    rules:
      # A worker that restarts forgets a release that has ended, so each is remembered for a day.
      - record: release:driftline_release_runs:sum
        expr: sum by (system, release) (last_over_time(driftline_release_runs_total{system!="__overflow__"}[1d]))
      - record: release:driftline_release_flagged_runs:ratio
        expr: |
          sum by (system, release) (last_over_time(driftline_release_flagged_runs_total[1d]))
          / release:driftline_release_runs:sum
      # It reads itself, so that the order of two live releases outlasts every restart.
      - record: release:driftline_release_first_seen:min
        expr: |
          (last_over_time(release:driftline_release_first_seen:min[1d])
            or min by (system, release) (driftline_release_first_seen_timestamp_seconds))
          and release:driftline_release_runs:sum
      - record: release:driftline_comparable:first_seen
        expr: release:driftline_release_first_seen:min and release:driftline_release_runs:sum >= 30

      - record: release:driftline_newest:first_seen
        expr: topk by (system) (1, release:driftline_comparable:first_seen)
      - record: release:driftline_previous:first_seen
        expr: topk by (system) (1, release:driftline_comparable:first_seen unless release:driftline_newest:first_seen)
      - record: release:driftline_compared_runs:sum
        expr: release:driftline_release_runs:sum and (release:driftline_newest:first_seen or release:driftline_previous:first_seen)
      - record: system:driftline_compared_flagged_runs:ratio
        expr: |
          sum by (system) (release:driftline_release_flagged_runs:ratio * release:driftline_compared_runs:sum)
          / sum by (system) (release:driftline_compared_runs:sum)
      - record: release:driftline_flagged_runs:rise
        expr: |
          (release:driftline_release_flagged_runs:ratio and release:driftline_newest:first_seen)
          - on (system) group_left ()
          (release:driftline_release_flagged_runs:ratio and release:driftline_previous:first_seen)

      # A pooled test of two proportions. It is read again after every run, hence 3.5 standard errors and not 2.
      - alert: DriftlineReleaseRegression
        expr: |
          (release:driftline_flagged_runs:rise >= 0.05)
          > on (system) group_left () 3.5 * sqrt(
            system:driftline_compared_flagged_runs:ratio * (1 - system:driftline_compared_flagged_runs:ratio)
            * sum by (system) (1 / release:driftline_compared_runs:sum)
          )
          and time() - max by (system, release) (max_over_time(driftline_release_last_seen_timestamp_seconds[30m])) < 1800
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: The newest release has findings in clearly more of its runs than the one before.
          description: >-
            Release {{ printf "%q" $labels.release }} of system {{ printf "%q" $labels.system }} has a finding in a
            further {{ $value | humanizePercentage }} of its runs, beyond the share in
            {{ with printf "release:driftline_previous:first_seen{system=%q}" $labels.system | query }}
            {{- first . | label "release" | printf "%q" }}{{ end }}.
          explorer_url: http://localhost:4318/#/?system={{ urlquery $labels.system }}&tag=release:{{ urlquery $labels.release }}
          runbook_url: http://localhost:4318/runbook#driftlinereleaseregression
